// Fetches the state and hands it to the parts of the page.

import { alarm, badge, showFrame, showLink } from "./health.js";
import { listOn, setText } from "./list.js";
import { pictureOn } from "./picture.js";
import { plotOn } from "./plot.js";

const POLL_MS = { live: 250, recording: 2000 };
const OLD_PICTURE_SECONDS = 5;
const ERROR_MS = 8000;

const $ = (id) => document.getElementById(id);
const sleep = (ms) => new Promise((wake) => setTimeout(wake, ms));

let state = null;
let run = null;
const runs = [];
let failure = { message: "", until: 0 };

const page = {
  tracks: new Map(),
  chosen: null,
  overlays: true,
  path: [],
  shown: { size: null, patches: [], boxes: [] },

  listed: () => [...page.tracks.values()].filter((track) => !run || track.run === run.run),

  stateOf(track) {
    if (!state.live) return "";
    if (state.heartbeat && track.run !== state.heartbeat.run) return "other run";
    return track.ended ? "ended" : state.silent || state.heartbeat?.status === "ended" ? "not heard" : "live";
  },

  async choose(id) {
    page.chosen = id;
    draw(true);
    if (run) await attempt(async () => seek(await (await get("position", { id })).json(), true));
    const box = page.shown.boxes.find((found) => found.id === id);
    if (box) picture.centre(box.x, box.y);
  },

  mark: (id, verdict) =>
    attempt(async () => {
      const headers = { "Content-Type": "application/json" };
      keep(await (await get("mark", {}, { method: "POST", headers, body: JSON.stringify({ id, verdict }) })).json());
      draw();
    }, "The mark was not kept. "),
};
const picture = pictureOn($("picture"), page);
const plot = plotOn($("plot"), $("plot-note"), page);
const drawList = listOn(page);

async function get(name, query, options) {
  const answer = await fetch(`${name}?${new URLSearchParams(query)}`, options);
  if (!answer.ok) throw new Error(await answer.text());
  return answer;
}

async function attempt(action, preface = "") {
  try {
    await action();
  } catch (error) {
    failure = { message: preface + error.message, until: performance.now() + ERROR_MS };
    alarm(failure.message);
  }
}

function keep(track) {
  // Tracks are resent in any order, so a run's own numbers say which is newest, and its first arrival which run is.
  if (!runs.includes(track.run)) runs.push(track.run);
  page.tracks.set(track.id, { ...track, arrived: runs.indexOf(track.run) * 2 ** 32 + track.track });
}

function draw(reveal) {
  drawList(reveal);
  picture.redraw();
  plot.redraw();
  const marked = [...page.tracks.values()].filter((track) => track.mark);
  const waiting = marked.filter((track) => !track.labelled).length;
  const why = state.live ? "become labels when you view this run's recording" : "have no recorded frame";
  const count = `${marked.length} marked, in the folder “${state.marks}”${waiting ? `; ${waiting} ${why}` : ""}`;
  setText($("marks"), marked.length ? count : `Marks go to the folder “${state.marks}”.`);
}

// A live link

let tiles = new Map();

async function showLive() {
  const decoded = new Map();
  for (const { jpeg } of state.picture) {
    const bytes = () => new Blob([Uint8Array.from(atob(jpeg), (letter) => letter.charCodeAt(0))]);
    decoded.set(jpeg, tiles.has(jpeg) ? tiles.get(jpeg) : await createImageBitmap(bytes()).catch(() => null));
  }
  for (const [jpeg, image] of tiles) if (!decoded.has(jpeg)) image?.close();
  tiles = decoded;
  const patches = state.picture.map(({ jpeg, box }) => ({ image: tiles.get(jpeg), box })).filter(({ image }) => image);
  const old = patches.length && state.picture_age > OLD_PICTURE_SECONDS;
  // A report is newer than a track's state, but a thin link carries few of them.
  const detections = withIds(state.detections, state.heartbeat?.run);
  const reported = new Set(detections.map(({ id }) => id));
  const live = page.listed().filter((track) => page.stateOf(track) === "live" && !reported.has(track.id));
  const size = state.picture[0]?.size ?? state.heartbeat?.size;
  const usable = Array.isArray(size) && size.length === 2 && size.every((side) => side > 0);
  page.shown = { size: usable ? size : null, patches, boxes: live.concat(detections), faded: old };
  const none = state.heartbeat ? "No picture. To aim the camera, set link.picture = true on the board" : "";
  const age = old ? `The picture is ${Math.round(state.picture_age)} s old` : "";
  setText($("picture-note"), patches.length ? age : none || `Waiting for a sender on ${state.name}`);
}

function withIds(detections, runId) {
  return detections.map((found) => ({ ...found, id: Number.isInteger(found.track) && `${runId}-${found.track}` }));
}

// A recording

let playing = null;
let loading = null;
let wanted = null;

function seek(position, pause) {
  if (pause) play(false);
  $("scrubber").value = position;
  wanted = { run, position: $("scrubber").valueAsNumber };
  // One frame is fetched at a time, and then the one that is wanted by then.
  loading ??= (async () => {
    for (let asked = null; asked !== wanted; ) await attempt(() => load((asked = wanted)));
    loading = null;
  })();
  return loading;
}

async function load({ run, position }) {
  const query = { run: run.run, position };
  const [frame, image] = await Promise.all([
    get("frame", query).then((answer) => answer.json()),
    get("picture", query).then(async (answer) => createImageBitmap(await answer.blob())),
  ]);
  page.shown.patches[0]?.image.close();
  const patches = [{ image, box: [0, 0, ...frame.size] }];
  page.shown = { size: frame.size, patches, boxes: withIds(frame.detections, run.run), pose: frame.pose };
  showFrame(frame, run);
  setText($("where"), frame.name ?? `${frame.t.toFixed(2)} s`);
  setText($("picture-note"), frame.status === "ok" ? "" : `The detector's status is ${frame.status}`);
  picture.redraw();
  plot.redraw();
}

async function play(on) {
  const mine = (playing = on ? {} : null);
  setText($("play"), on ? "Pause" : "Play");
  const [last, fps, begun] = [run.frames - 1, run.fps ?? 2, performance.now()];
  const start = $("scrubber").valueAsNumber % last || 0;
  while (on && playing === mine) {
    const position = Math.min(start + Math.floor(((performance.now() - begun) * fps) / 1000), last);
    await Promise.all([seek(position), sleep(1000 / Math.min(fps, 30))]);
    if (position === last && playing === mine) play(false);
  }
}

function openRun(index) {
  run = state.runs[index];
  [page.path, $("scrubber").max, $("runs").selectedIndex] = [run.path, run.frames - 1, index];
  plot.reset();
  seek(0, true);
}

function beginRecording() {
  const step = (by) => seek($("scrubber").valueAsNumber + by, true);
  $("runs").append(...state.runs.map((each) => new Option(`${each.name} (${each.run})`)));
  [$("controls").hidden, $("runs").hidden] = [false, state.runs.length < 2];
  $("runs").onchange = () => (openRun($("runs").selectedIndex), draw());
  $("scrubber").oninput = () => step(0);
  $("back").onclick = () => step(-1);
  $("forward").onclick = () => step(1);
  $("play").onclick = () => play(!playing);
  $("overlays").onchange = () => ((page.overlays = $("overlays").checked), picture.redraw());
  document.onkeydown = (event) => {
    const keys = { ArrowLeft: () => step(-1), ArrowRight: () => step(1), " ": () => play(!playing) };
    const own = event.target.matches(event.key === " " ? "button, select, [type=checkbox]" : "select");
    if (own || event.altKey || event.ctrlKey || event.metaKey || !keys[event.key]) return;
    event.preventDefault();
    keys[event.key]();
  };
  openRun(state.runs.length - 1);
}

// Both

async function poll() {
  const next = await (await get("state", { since: state?.cursor ?? 0 })).json();
  // Another viewer has taken the port, and numbers its changes anew.
  if (state && next.instance !== state.instance) return location.reload();
  const first = !state;
  state = next;
  state.tracks.forEach(keep);
  setText($("name"), state.name);
  if (state.live) await showLive();
  else if (first) beginRecording();
  const trouble = state.live && showLink(state);
  alarm([trouble, performance.now() < failure.until && failure.message].filter(Boolean).join(" "));
  if (state.live || state.tracks.length || first) draw();
}

for (;;) {
  try {
    await poll();
  } catch {
    badge("STOPPED", "off");
    alarm("The viewer does not answer, so this page is out of date.");
  }
  await sleep(state?.more ? 0 : POLL_MS[state?.live ? "live" : "recording"]);
}
