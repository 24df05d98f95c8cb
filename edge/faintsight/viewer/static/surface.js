// A canvas that fits a rectangle of the world, and that can be zoomed and dragged.

const style = getComputedStyle(document.documentElement);
export const colour = (name) => style.getPropertyValue(`--${name}`).trim();

const MOST_ZOOM = 400;
const REACH = 18;

export function colourOf(track, chosen) {
  return colour(track.id === chosen ? "warn" : { right: "good", wrong: "bad" }[track.mark] ?? "track");
}

export class Surface {
  // `paint()` draws. `choose(id)` is called on a click near one of the `targets` that it has left.
  constructor(canvas, paint, choose) {
    Object.assign(this, { canvas, paint, pen: canvas.getContext("2d"), targets: [], held: null });
    new ResizeObserver(() => this.redraw()).observe(canvas);
    canvas.addEventListener("wheel", (event) => this.zoom(event), { passive: false });
    canvas.ondblclick = () => this.reset();
    let dragged = 0;
    canvas.onpointerdown = (event) => {
      canvas.setPointerCapture(event.pointerId);
      dragged = 0;
    };
    canvas.onpointermove = (event) => {
      if (!canvas.hasPointerCapture(event.pointerId) || !this.view) return;
      dragged += Math.hypot(event.movementX, event.movementY);
      if (dragged < 4) return;
      const { x, y, scale } = this.view;
      this.held = { x: x - event.movementX / scale, y: y - event.movementY / scale, scale };
      this.view = this.held;
      this.redraw();
    };
    canvas.onclick = (event) => {
      const distance = ({ x, y }) => Math.hypot(x - event.offsetX, y - event.offsetY);
      const [nearest] = this.targets.filter((one) => distance(one) < REACH).sort((a, b) => distance(a) - distance(b));
      if (nearest && dragged < 4) choose(nearest.id);
    };
  }

  reset() {
    this.held = null;
    this.redraw();
  }

  // Brings a place into a view that is zoomed.
  centre(x, y) {
    if (this.held) this.held = { ...this.held, x, y };
    this.redraw();
  }

  zoom(event) {
    if (!this.view) return;
    event.preventDefault();
    const { x, y, scale } = this.view;
    const next = Math.min(scale * (event.deltaY < 0 ? 1.25 : 0.8), this.fitted * MOST_ZOOM);
    const shift = 1 / scale - 1 / next;
    const [across, down] = [event.offsetX - this.width / 2, event.offsetY - this.height / 2];
    this.held = next <= this.fitted ? null : { x: x + across * shift, y: y + down * shift, scale: next };
    this.view = this.held ?? this.view;
    this.redraw();
  }

  redraw() {
    this.asked ||= requestAnimationFrame(() => {
      this.asked = 0;
      [this.width, this.height, this.targets] = [this.canvas.clientWidth, this.canvas.clientHeight, []];
      this.canvas.width = this.width * devicePixelRatio;
      this.canvas.height = this.height * devicePixelRatio;
      this.pen.scale(devicePixelRatio, devicePixelRatio);
      this.pen.font = "12px system-ui, sans-serif";
      this.paint();
    });
  }

  // Shows this rectangle, unless the operator has zoomed or dragged.
  fit(left, top, width, height, margin = 0) {
    this.fitted = Math.max(Math.min((this.width - 2 * margin) / width, (this.height - 2 * margin) / height), 1e-9);
    this.view = this.held ?? { x: left + width / 2, y: top + height / 2, scale: this.fitted };
  }

  at(x, y) {
    const { scale } = this.view;
    return [this.width / 2 + (x - this.view.x) * scale, this.height / 2 + (y - this.view.y) * scale];
  }

  write(text, x, y, ink) {
    Object.assign(this.pen, { strokeStyle: colour("ground"), fillStyle: ink, lineWidth: 3, lineJoin: "round" });
    this.pen.strokeText(text, x, y);
    this.pen.fillText(text, x, y);
  }
}
