// Fetches the state, and joins the parts of the page.

import { showAiming } from "./aiming.js";
import { Outbox, get, recall, remember } from "./api.js";
import { cardOn } from "./card.js";
import { $, press, sleep } from "./dom.js";
import { Editor } from "./editor.js";
import { Finds } from "./finds.js";
import { frameOn } from "./frame.js";
import { alarm, showHealth, showUnanswered } from "./health.js";
import { keysOn } from "./keys.js";
import { listOn } from "./list.js";
import { moreOn, showLesson } from "./more.js";
import { Player } from "./player.js";
import { plotOn } from "./plot.js";

const POLL_MS = { live: 250, footage: 1000 };
const PATIENCE_MS = 10_000;
// Nobody has looked at a find in less. So the second half of a double tap marks nothing.
const GLANCE_MS = 350;

class Page {
  overlays = true;
  teaching = false;
  #follow = true;
  #chosenAt = -Infinity;
  #arrivedAt = -Infinity;

  constructor(state, rows) {
    this.state = state;
    const place = recall(`place ${state.key}`, {});
    const filter = { show: "", label: "", run: "", order: state.live ? "oldest" : "score", ...place.filter };
    if (!state.runs.some(({ run }) => run === filter.run)) filter.run = "";
    const stored = ({ finds, cursor }) => this.finds.update(finds, [], cursor);
    this.outbox = new Outbox(`unsent ${state.key}`, (message) => alarm("outbox", message), stored);
    this.finds = new Finds(this.outbox, { ...place, filter });
    this.finds.update(rows, [], state.cursor);
    [this.list, this.card, this.frame, this.plot] = [listOn(this), cardOn(this), frameOn(this), plotOn(this)];
    if (!state.live) [this.player, this.editor] = [new Player(this, this.frame), new Editor(this, this.frame)];
    moreOn(this);
    keysOn(this);
    this.#wire();
    this.#resume(place);
  }

  // `follow` takes the frame to the find's best sighting.
  choose(id, { reveal = true, follow = true } = {}) {
    this.finds.choose(id);
    [this.#chosenAt, this.#follow] = [performance.now(), follow];
    if (this.finds.current) this.plot.follow(this.finds.current);
    if (this.card.picture.shown.id === id) this.shownIn(this.card.picture.shown);
    this.draw({ reveal });
  }

  step(by) {
    this.choose(this.finds.beside(by));
  }

  // The verdict on the find that is shown large.
  decide(verdict) {
    if (!this.finds.current || performance.now() < this.#arrivedAt + GLANCE_MS) return;
    this.finds.setVerdict(this.finds.chosen, verdict);
    // Among those that have a verdict already, the next is simply the one below.
    const reviewing = ["right", "wrong"].includes(this.finds.filter.show);
    this.choose(reviewing ? this.finds.beside(1) : this.finds.upcoming(1)[0]?.id);
  }

  setVerdict(id, verdict) {
    this.finds.setVerdict(id, verdict);
    this.draw();
  }

  filter(name, value) {
    const { finds } = this;
    finds.filter[name] = value;
    finds.arrange();
    if (name === "run" && value) this.player?.seek({ run: value, position: 0 });
    this.choose(finds.listed[0]);
  }

  showFresh() {
    const first = this.finds.firstFresh();
    this.finds.arrange();
    this.choose(first);
  }

  toggleOverlays() {
    press($("overlays"), (this.overlays = !this.overlays));
    this.card.picture.redraw();
    this.frame.redraw();
  }

  shownIn(closeUp) {
    if (this.#follow && !this.teaching) this.player?.seekSoon(closeUp);
    this.#follow = false;
  }

  frameShown() {
    this.plot.draw();
  }

  async update(state, rows, gone) {
    this.state = state;
    this.finds.update(rows, gone, state.cursor);
    showHealth(state);
    showLesson(state.lesson, state);
    const next = !this.finds.current && rows.length && this.finds.upcoming(1)[0];
    if (next) {
      // The operator was waiting for it. The list stays where it is.
      this.#arrivedAt = performance.now();
      this.choose(next.id, { reveal: false });
    } else this.draw({ unchanged: !rows.length && !gone.length });
    if (state.live) await showAiming(state, this.frame);
    await this.plot.update(state.ground);
  }

  draw({ reveal, unchanged } = {}) {
    this.card.draw();
    this.list.draw({ reveal });
    for (const id of ["right", "wrong"]) $(id).disabled = !this.finds.current;
    $("undo").disabled = !this.finds.canUndo;
    if (unchanged) return;
    this.frame.redraw();
    this.plot.draw();
  }

  #teach(on) {
    this.teaching = on;
    this.frame.tool = on ? this.editor : null;
    document.body.classList.toggle("teaching", on);
    press($("teaching"), on);
    if (on && !this.overlays) this.toggleOverlays();
    this.editor.select(null);
  }

  #showTab(name) {
    document.body.dataset.tab = name;
    for (const tab of $("tabs").children) press(tab, tab.value === name);
  }

  #wire() {
    const isEcho = (event) => event.detail && event.timeStamp < this.#chosenAt + GLANCE_MS;
    for (const verdict of ["right", "wrong"]) $(verdict).onclick = (event) => isEcho(event) || this.decide(verdict);
    $("next").onclick = () => this.step(1);
    $("undo").onclick = () => this.choose(this.finds.undo());
    $("overlays").onclick = () => this.toggleOverlays();
    $("teaching").hidden = this.state.live;
    $("teaching").onclick = () => this.#teach(!this.teaching);
    for (const tab of $("tabs").children) tab.onclick = () => this.#showTab(tab.value);
    addEventListener("pagehide", () => this.#rememberPlace());
    document.onvisibilitychange = () => this.#rememberPlace();
  }

  #rememberPlace() {
    const { teaching, player } = this;
    const frame = player && { run: player.wanted.run, position: player.wanted.position };
    remember(`place ${this.state.key}`, { ...this.finds.place, teaching, frame, tab: document.body.dataset.tab });
  }

  #resume(place) {
    const { finds, state } = this;
    const known = state.runs.some(({ run }) => run === place.frame?.run);
    document.body.classList.toggle("frameless", state.live);
    this.#showTab(place.tab ?? "finds");
    this.player?.seek(known ? place.frame : { run: state.runs[0].run, position: 0 });
    if (this.player) this.#teach(place.teaching ?? !state.searched);
    this.choose(finds.current ? finds.chosen : (finds.upcoming(1)[0]?.id ?? finds.listed[0]), { follow: !known });
    this.#chosenAt = -Infinity;
  }
}

// The newest state, with all that has changed since the one before.
async function changes(before) {
  const [rows, gone] = [new Map(), new Set()];
  let state = before;
  do {
    state = await (await get("state", { since: state?.cursor ?? 0 }, { patience: PATIENCE_MS })).json();
    // Another viewer has taken the port, and numbers its changes anew.
    if (before && state.instance !== before.instance) location.reload(), await sleep(PATIENCE_MS);
    for (const row of state.finds) rows.set(row.id, row), gone.delete(row.id);
    for (const id of state.gone) rows.delete(id), gone.add(id);
  } while (state.more);
  return [state, [...rows.values()], [...gone]];
}

let page = null;
for (;;) {
  try {
    const [state, rows, gone] = await changes(page?.state);
    const first = !page;
    page ??= new Page(state, rows);
    await page.update(state, first ? [] : rows, gone);
  } catch (error) {
    showUnanswered(error);
    if (error.status === undefined) console.error(error);
  }
  await sleep(POLL_MS[page?.state.live ? "live" : "footage"]);
}
