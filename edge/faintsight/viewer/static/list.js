// The list of finds, with its filters and counts. Only the rows in sight exist.

import { $, dotted, offer, plural, press, setText } from "./dom.js";
import { scoreOf, stateOf, titleOf, whenOf } from "./words.js";

const ROW = parseFloat(getComputedStyle(document.documentElement).getPropertyValue("--row"));
const SPARE_ROWS = 3;
const FILTERS = ["show", "label", "order", "run"];

export function listOn(page) {
  const { finds } = page;
  const [scroll, list, rows] = [$("scroll"), $("rows"), new Map()];
  for (const name of FILTERS) $(name).onchange = () => page.filter(name, $(name).value);
  $("fresh").onclick = () => page.showFresh();
  scroll.onscroll = drawRows;
  new ResizeObserver(drawRows).observe(scroll);

  function rowOf(id) {
    const row = $("row").content.firstElementChild.cloneNode(true);
    row.dataset.id = id;
    row.querySelector(".choose").onclick = () => page.choose(id, { reveal: false });
    for (const button of row.querySelectorAll(".verdict")) button.onclick = () => page.setVerdict(id, button.value);
    rows.set(id, list.appendChild(row));
    return row;
  }

  function fill(row, find) {
    const part = (name) => row.querySelector(`.${name}`);
    for (const button of row.children) button.disabled = !find;
    if (!find) return setText(part("state"), "Merged into another find");
    row.classList.toggle("chosen", find.id === finds.chosen);
    row.classList.toggle("unseen", finds.isUnseen(find));
    setText(part("title"), titleOf(find));
    setText(part("details"), scoreOf(find));
    setText(part("state"), dotted(stateOf(find, page.state), whenOf(find)));
    const image = row.querySelector("img");
    const address = find.picture && `thumbnail?${new URLSearchParams({ id: find.id, of: find.picture })}`;
    if (address && image.getAttribute("src") !== address) image.src = address;
    for (const button of row.querySelectorAll(".verdict")) press(button, find.verdict === button.value);
  }

  function drawRows() {
    const first = Math.max(Math.floor(scroll.scrollTop / ROW) - SPARE_ROWS, 0);
    const ids = finds.listed.slice(first, first + Math.ceil(scroll.clientHeight / ROW) + 2 * SPARE_ROWS);
    for (const [id, row] of rows) if (!ids.includes(id)) rows.delete(id), row.remove();
    for (const [rank, id] of ids.entries()) {
      const row = rows.get(id) ?? rowOf(id);
      row.style.top = `${(first + rank) * ROW}px`;
      fill(row, finds.all.get(id));
    }
  }

  function drawBars() {
    const labels = new Set([finds.filter.label]);
    for (const find of finds.all.values()) labels.add(find.label);
    offer($("label"), [["", "All classes"], ...[...labels].filter(Boolean).sort().map((label) => [label, label])]);
    offer($("run"), [["", "All runs"], ...page.state.runs.map(({ run, name }) => [run, name])]);
    $("run").hidden = page.state.runs.length < 2;
    for (const name of FILTERS) if ($(name).value !== finds.filter[name]) $(name).value = finds.filter[name];
    const counted = finds.inScope();
    const left = counted.filter((find) => !find.verdict).length;
    setText($("count"), counted.length ? `${left} left of ${counted.length}` : plural(0, "find"));
    setText($("fresh"), `${finds.fresh.size} new`);
    $("fresh").disabled = !finds.fresh.size;
    document.title = left ? `(${left}) faintsight` : "faintsight";
  }

  function scrollToChosen() {
    const top = finds.listed.indexOf(finds.chosen) * ROW;
    // With room for the row that comes next.
    const below = Math.min(top + 2 * ROW - scroll.clientHeight, top);
    if (top >= 0) scroll.scrollTop = Math.min(Math.max(scroll.scrollTop, below), top);
  }

  return {
    draw({ reveal } = {}) {
      drawBars();
      list.style.height = `${finds.listed.length * ROW}px`;
      if (reveal) scrollToChosen();
      drawRows();
    },
  };
}
