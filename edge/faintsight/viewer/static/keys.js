// The keyboard. Each key is listed once, for its action and for the help under "More".

import { $, definitions } from "./dom.js";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const SIGNS = { ArrowLeft: "←", ArrowRight: "→", ArrowUp: "↑", ArrowDown: "↓", " ": "Space" };
const REPEATED = [...Object.keys(ARROWS), "n", "p", "+", "=", "-"];

export function keysOn(page) {
  const { editor, player } = page;
  const click = (id) => () => $(id).hidden || $(id).click();
  const surface = () => (page.teaching ? page.frame : page.card.picture);

  function arrow({ key, shiftKey }) {
    if (editor.selected) editor.nudge(...ARROWS[key], shiftKey);
    else if (shiftKey) page.frame.nudge(...ARROWS[key]);
    else if (ARROWS[key][0]) player.step(ARROWS[key][0]);
  }

  const deciding = [
    [["r"], "Right, and on to the next that is not checked", () => page.decide("right")],
    [["w"], "Wrong, and on to the next", () => page.decide("wrong")],
    [["n", "ArrowDown"], "Next find", () => page.step(1)],
    [["p", "ArrowUp"], "Previous find", () => page.step(-1)],
    [["u"], "Undo the last verdict", click("undo")],
    [["Delete", "Backspace"], "Clear this find's verdict", click("clear")],
    [["s"], "Show the new finds", click("fresh")],
    [["c"], "Copy the coordinates", click("copy")],
    [["ArrowLeft", "ArrowRight"], "Step through the frames", ({ key }) => player?.step(ARROWS[key][0])],
  ];
  const teaching = [
    [["b"], "Teaching: a new box in the middle", () => editor.addInTheMiddle()],
    [["a"], "Teaching: make the next detection a box", () => editor.adoptNext()],
    [["n"], "Teaching: choose the next box", () => editor.selectNext()],
    [Object.keys(ARROWS), "Teaching: move the box, or with Shift size it. With no box: step, or with Shift pan", arrow],
    [["c"], "Teaching: name the class", () => $("class").select()],
    [["Escape"], "Teaching: let go of the box", () => editor.select(null)],
    [["Delete", "Backspace"], "Teaching: delete the box", () => editor.remove()],
    [["k"], "Teaching: keep the boxes that were carried over", () => editor.keep()],
    [["f"], "Teaching: the frame is complete", () => editor.toggleComplete()],
    [["u"], "Teaching: undo", () => editor.undo()],
  ];
  const always = [
    [["t"], "Teach, or go back to the finds", click("teaching")],
    [[" "], "Play or pause", () => player?.toggle()],
    [["+", "=", "-"], "Zoom", ({ key }) => surface().zoom(key === "-" ? 0.8 : 1.25)],
    [["0"], "Fit the picture", () => surface().reset()],
    [["o"], "Hide or show the boxes", () => page.toggleOverlays()],
    [["l"], "Light or dark theme", click("theme")],
    [["?"], "Files, status and keys", click("open-more")],
  ];
  const named = (keys) => keys.map((key) => SIGNS[key] ?? (key.length > 1 ? key : key.toUpperCase())).join(" ");
  const listed = [...deciding, ...always, ...(editor ? teaching : [])];
  definitions(listed.map(([keys, help]) => [named(keys), help]), $("keys"));

  document.onkeydown = (event) => {
    const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
    if (event.altKey || event.ctrlKey || event.metaKey || $("more").open || belongsTo(event.target, key)) return;
    const binding = [...(page.teaching ? teaching : deciding), ...always].find(([keys]) => keys.includes(key));
    if (!binding) return;
    event.preventDefault();
    // A key that is held must not mark one find after another.
    if (!event.repeat || REPEATED.includes(key)) binding[2](event);
  };
  // After a click, the space bar and the arrows are the page's again.
  document.addEventListener("click", (event) => event.detail && event.target.closest("button")?.blur());
}

// Whether the element that has the focus needs this key itself.
function belongsTo(element, key) {
  if (element.id === "class") return true;
  if (element.matches("select, input") && key.startsWith("Arrow")) return true;
  return element.matches("button, select") && key === " ";
}
