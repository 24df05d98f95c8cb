// The chosen find: its close-up, and what is known of it. The next few close-ups are fetched ahead.

import { get } from "./api.js";
import { $, copy, dotted, setText } from "./dom.js";
import { INKS, Picture } from "./picture.js";
import { coordinatesOf, isPlaced, radiusOf, scoreOf, stateOf, titleOf, whenOf } from "./words.js";

const AHEAD = 4;
const MOST_KEPT = 40;
const NOTHING = { area: null, patches: [] };

export function cardOn(page) {
  const { finds } = page;
  const picture = new Picture($("close-up"), () => {
    if (page.overlays && picture.shown.box) picture.outline(picture.shown.box, INKS.chosen, { gap: 12 });
    $("close-up").dataset.id = picture.shown.id;
  });
  const closeUps = new Map();
  let wanted = null;
  $("clear").onclick = () => page.setVerdict(finds.chosen, null);
  $("copy").onclick = () => copy($("coordinates"));

  const keyOf = (find) => `${find.id} ${find.picture}`;

  async function fetched(find) {
    const answer = await get("close-up", { id: find.id });
    const { area, box, run, position } = JSON.parse(answer.headers.get("Faintsight-Place"));
    const image = await createImageBitmap(await answer.blob());
    return { id: find.id, area, box, run, position, patches: [{ image, box: area, smooth: page.state.live }] };
  }

  function closeUpOf(find) {
    const key = keyOf(find);
    const promise = closeUps.get(key) ?? fetched(find);
    closeUps.delete(key);
    closeUps.set(key, promise);
    promise.catch(() => closeUps.delete(key));
    if (closeUps.size > MOST_KEPT) closeUps.delete(closeUps.keys().next().value);
    return promise;
  }

  async function showPicture(find) {
    const key = (wanted = find ? keyOf(find) : null);
    // One find's picture must never stand beside another's name.
    if (picture.shown.id !== find?.id) picture.show(NOTHING), picture.reset();
    if (!find?.picture) return;
    try {
      const closeUp = await closeUpOf(find);
      if (wanted !== key) return;
      picture.show(closeUp);
      page.shownIn(closeUp);
    } catch (error) {
      if (wanted !== key) return;
      // Without an answer it is tried again; a damaged frame stays damaged.
      if (!error.status) wanted = null;
      setText($("card-note"), `No picture. ${error.message}`);
    }
    for (const next of finds.upcoming(AHEAD)) if (next.picture) closeUpOf(next);
  }

  function noteOn(find) {
    if (find) return find.picture ? "" : "No picture has arrived yet";
    if (finds.listed.length) return "Every find in the list has been checked";
    if (finds.all.size) return "No find passes the list's filters";
    if (page.state.live) return "No finds yet";
    return page.state.progress ? "Searching" : page.state.searched ? "Nothing was found" : "Not searched: see --bundle";
  }

  return {
    picture,
    draw() {
      const find = finds.current;
      if ((find ? keyOf(find) : null) !== wanted || !find) setText($("card-note"), noteOn(find)), showPicture(find);
      setText($("title"), find ? titleOf(find) : "");
      setText($("verdict-given"), find?.verdict ? `· marked ${find.verdict}` : "");
      $("verdict-given").className = find?.verdict ?? "";
      setText($("details"), find ? dotted(scoreOf(find), stateOf(find, page.state), whenOf(find)) : "");
      setText($("coordinates"), find ? coordinatesOf(find) : "");
      setText($("radius"), find ? radiusOf(find) : "");
      $("clear").hidden = !find?.verdict;
      $("copy").hidden = !find || !isPlaced(find);
    },
  };
}
