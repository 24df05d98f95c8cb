// The tracks on the ground, north up and in metres; or in the picture's pixels, while none has a position.

import { Surface, colour, colourOf } from "./surface.js";

const METRES_A_DEGREE = 111_320;
const LEAST_METRES = 40;
const MOST_NUMBERED = 60;
const MOST_CIRCLES = 2000;

export function plotOn(canvas, note, page) {
  const surface = new Surface(canvas, paint, page.choose);
  const { pen } = surface;
  let origin = null;

  function metres(lat, lon) {
    origin ??= { lat, lon };
    const east = ((lon - origin.lon + 540) % 360) - 180;
    return [east * METRES_A_DEGREE * Math.cos((origin.lat * Math.PI) / 180), (origin.lat - lat) * METRES_A_DEGREE];
  }

  function paint() {
    const tracks = page.listed();
    const placed = tracks.filter((track) => track.lat !== undefined);
    if (placed.length || page.path.length) {
      const unplaced = tracks.length - placed.length;
      note.textContent = `North is up${unplaced ? ` · ${unplaced} without a position` : ""}`;
      onTheGround(placed);
    } else {
      note.textContent = tracks.length ? "No positions: where each was last seen in the picture" : "No tracks yet";
      if (page.shown.size) inThePicture(tracks, page.shown.size);
    }
  }

  function onTheGround(tracks) {
    const path = page.path.map(([lat, lon]) => metres(lat, lon));
    const spots = tracks.map((track) => ({ track, place: metres(track.lat, track.lon) }));
    let [left, top, right, bottom] = [Infinity, Infinity, -Infinity, -Infinity];
    for (const [x, y] of path.concat(spots.map((spot) => spot.place))) {
      [left, top, right, bottom] = [Math.min(left, x), Math.min(top, y), Math.max(right, x), Math.max(bottom, y)];
    }
    const [width, height] = [Math.max(right - left, LEAST_METRES), Math.max(bottom - top, LEAST_METRES)];
    surface.fit((left + right - width) / 2, (top + bottom - height) / 2, width, height, 44);
    Object.assign(pen, { strokeStyle: colour("quiet"), lineWidth: 1 });
    pen.beginPath();
    for (const point of path) pen.lineTo(...surface.at(...point));
    pen.stroke();
    pen.globalAlpha = 0.16;
    for (const { track, place } of spots.slice(-MOST_CIRCLES)) {
      disc(...surface.at(...place), (track.radius ?? 0) * surface.view.scale, colourOf(track, page.chosen));
    }
    pen.globalAlpha = 1;
    if (page.shown.pose) {
      const [x, y] = surface.at(...metres(page.shown.pose.lat, page.shown.pose.lon));
      disc(x, y, 4, colour("text"));
      surface.write("camera", x + 7, y + 14, colour("text"));
    }
    dots(spots);
    ruler();
  }

  function inThePicture(tracks, size) {
    surface.fit(0, 0, ...size, 32);
    pen.strokeStyle = colour("line");
    pen.strokeRect(...surface.at(0, 0), ...size.map((side) => side * surface.view.scale));
    dots(tracks.map((track) => ({ track, place: [track.x, track.y] })));
  }

  function dots(spots) {
    const inSight = spots
      .map(({ track, place }) => [track, ...surface.at(...place)])
      .filter(([, x, y]) => x >= 0 && y >= 0 && x <= surface.width && y <= surface.height);
    for (const [track, x, y] of inSight) {
      const ink = colourOf(track, page.chosen);
      disc(x, y, 3.5, ink);
      surface.targets.push({ x, y, id: track.id });
      if (inSight.length <= MOST_NUMBERED || track.id === page.chosen) surface.write(track.track, x + 6, y - 5, ink);
    }
  }

  function disc(x, y, radius, ink) {
    pen.fillStyle = ink;
    pen.beginPath();
    pen.arc(x, y, radius, 0, 2 * Math.PI);
    pen.fill();
  }

  function ruler() {
    const most = surface.width / 4 / surface.view.scale;
    const power = 10 ** Math.floor(Math.log10(most));
    const length = +(power * ([5, 2].find((step) => step * power <= most) ?? 1)).toPrecision(1);
    surface.write(length < 1000 ? `${length} m` : `${length / 1000} km`, 10, surface.height - 15, colour("text"));
    pen.fillRect(10, surface.height - 10, length * surface.view.scale, 2);
  }

  return surface;
}
