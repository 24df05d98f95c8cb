// The frame, with a box around each detection.

import { Surface, colour, colourOf } from "./surface.js";

const GAP = 6;
const MOST_CAPTIONS = 60;

// `shown` has `size`, `patches` (each an `image` and its `box`) and `boxes` (detections, some with a track's `id`).
export function pictureOn(canvas, page) {
  const surface = new Surface(canvas, paint, page.choose);

  function paint() {
    const { pen } = surface;
    const { size, patches, boxes, faded } = page.shown;
    if (!size) return;
    surface.fit(0, 0, ...size);
    const { scale } = surface.view;
    pen.fillRect(...surface.at(0, 0), size[0] * scale, size[1] * scale);
    pen.globalAlpha = faded ? 0.35 : 1;
    for (const { image, box } of patches) {
      // Enlarged far, a frame shows its own pixels, since an object may be only one of them.
      pen.imageSmoothingEnabled = scale < 3 || image.width < box[2];
      const [left, top] = surface.at(box[0], box[1]).map(Math.round);
      const [right, bottom] = surface.at(box[0] + box[2], box[1] + box[3]).map(Math.round);
      pen.drawImage(image, left, top, right - left, bottom - top);
    }
    pen.globalAlpha = 1;
    const labels = new Set(boxes.map((found) => found.label));
    for (const [rank, found] of (page.overlays ? boxes : []).entries()) {
      const track = page.tracks.get(found.id);
      const ink = track ? colourOf(track, page.chosen) : colour("text");
      // The centre of the top-left pixel is (0, 0).
      const [x, y] = surface.at(found.x + 0.5, found.y + 0.5);
      const [across, down] = [(found.w * scale) / 2 + GAP, (found.h * scale) / 2 + GAP];
      // A dark edge keeps it visible on any ground.
      for (const [strokeStyle, edge] of [[colour("ground"), 1.5], [ink, 0]]) {
        Object.assign(pen, { strokeStyle, lineWidth: (track ? 2 : 1) + edge });
        pen.strokeRect(x - across, y - down, 2 * across, 2 * down);
      }
      if (!track) continue;
      surface.targets.push({ x, y, id: track.id });
      const caption = labels.size > 1 ? `${track.track} ${track.label}` : track.track;
      if (rank < MOST_CAPTIONS) surface.write(caption, x - across, y - down - 5, ink);
    }
  }

  return surface;
}
