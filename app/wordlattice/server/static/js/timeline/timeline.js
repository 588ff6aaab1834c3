// A time axis that scrolls and zooms, with the waveform on it and a layer under that.
// Only the part near the view is drawn.

import { button, iconButton } from "../common/controls.js";
import { fill, h, onWidth, svg } from "../common/dom.js";
import { clock } from "../common/format.js";
import { waveform } from "./waveform.js";

const [RULER, WAVE, MARGIN] = [22, 44, 20];
const [READABLE_SCALE, MOST_SCALE, MOST_PIXELS, ZOOM_STEP] = [220, 2000, 1e7, 1.6];
const TICKS = [0.05, 0.1, 0.25, 0.5, 1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200];

function ruler(left, right, scale, height) {
  const step = TICKS.find((seconds) => seconds * scale >= 70) ?? TICKS.at(-1);
  const ticks = [];
  for (let at = Math.ceil(left / scale / step); at * step * scale < right; at++) {
    const x = Math.round(at * step * scale) + 0.5;
    const label = clock(at * step, step >= 1 ? 0 : step === 0.5 || step === 0.1 ? 1 : 2);
    ticks.push(svg("path", { d: `M${x} 6V${height}` }), svg("text", { x: x + 5, y: 15 }, label));
  }
  return svg("g", { class: "ruler" }, ticks);
}

export class Timeline {
  #scale = 0; // pixels a second
  #drawn = [0, 0];
  #revealed = 0; // a time to go to once there is a width
  #layout = null;
  #content = svg("g");
  #playhead = svg("path", { class: "playhead" });
  #picture = svg("svg", {}, svg("g", { transform: `translate(${MARGIN})` }, this.#content, this.#playhead));

  /**
   * `arrange(scale)` lays out the layer, and returns its `height` and `draw(left, right)`, in pixels.
   * `onScroll(start, end)` is told which seconds are in view. The waveform is that of `channel`, if there is one.
   */
  constructor(label, player, arrange, onScroll, channel) {
    Object.assign(this, { player, arrange, onScroll, channel });
    const scrolling = { tabindex: 0, role: "group", "aria-label": label, onscroll: () => this.#scrolled() };
    this.element = h("div", { class: "timeline", ...scrolling, onkeydown: (event) => this.#key(event) }, this.#picture);
    this.element.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
    this.#picture.addEventListener("click", (event) => {
      const time = (this.element.scrollLeft + this.#x(event) - MARGIN) / this.#scale;
      if (!event.target.closest(".playable")) player.seek(time);
    });
    this.zoomControls = h(
      "div",
      { class: "joined" },
      iconButton("Zoom out", "minus", () => this.#zoom(this.#scale / ZOOM_STEP), ""),
      button("Fit", null, () => this.#zoom(0)),
      iconButton("Zoom in", "plus", () => this.#zoom(this.#scale * ZOOM_STEP), ""),
    );
    onWidth(this.element, () => {
      const first = !this.#scale;
      this.#zoom(this.#scale || READABLE_SCALE, 0);
      if (first) this.reveal(this.#revealed);
    });
    player.watch(() => this.reveal(player.time));
  }

  /** Lays out the layer again. */
  refresh() {
    if (!this.#scale) return;
    this.#layout = this.arrange(this.#scale);
    const height = RULER + WAVE + this.#layout.height;
    this.#picture.setAttribute("height", height);
    this.#playhead.setAttribute("d", `M0 0V${height}`);
    this.#draw();
  }

  /** Scrolls, if need be, to bring a time into view. */
  reveal(time) {
    const { scrollLeft, clientWidth } = this.element;
    const x = MARGIN + time * this.#scale;
    this.#revealed = time;
    if (x < scrollLeft || x > scrollLeft + clientWidth - 3 * MARGIN) this.element.scrollLeft = x - 0.25 * clientWidth;
    this.#placePlayhead();
  }

  #placePlayhead() {
    this.#playhead.setAttribute("transform", `translate(${this.player.time * this.#scale})`);
  }

  #x({ clientX }) {
    return clientX - this.element.getBoundingClientRect().left;
  }

  /** The time that lies `anchor` pixels into the view stays there. */
  #zoom(wanted, anchor = this.element.scrollLeft ? this.element.clientWidth / 2 : 0) {
    const { element, player } = this;
    if (!element.clientWidth) return;
    const time = this.#scale && (element.scrollLeft + anchor - MARGIN) / this.#scale;
    const fitting = (element.clientWidth - 2 * MARGIN) / player.duration;
    this.#scale = Math.max(Math.min(wanted, MOST_SCALE, MOST_PIXELS / player.duration), fitting);
    this.#picture.setAttribute("width", Math.floor(player.duration * this.#scale + 2 * MARGIN));
    if (element.scrollLeft || anchor) element.scrollLeft = time * this.#scale + MARGIN - anchor;
    this.refresh();
    this.#placePlayhead();
    this.#scrolled();
  }

  #draw() {
    const { scrollLeft, clientWidth } = this.element;
    const scale = this.#scale;
    this.#drawn = [scrollLeft - clientWidth, scrollLeft + 2 * clientWidth];
    const [left, right] = [Math.max(Math.floor(this.#drawn[0]), 0), Math.min(this.#drawn[1], this.player.duration * scale)];
    fill(
      this.#content,
      ruler(left, right, scale, RULER + WAVE + this.#layout.height),
      waveform(this.player.sound, { left, right, scale, top: RULER, height: WAVE, step: 2, channel: this.channel }),
      svg("g", { transform: `translate(0 ${RULER + WAVE})` }, this.#layout.draw(left, right)),
    );
  }

  #scrolled() {
    const { scrollLeft, clientWidth } = this.element;
    if (!clientWidth || !this.#layout) return;
    if (scrollLeft - MARGIN < this.#drawn[0] || scrollLeft + clientWidth > this.#drawn[1]) this.#draw();
    const [start, end] = [scrollLeft, scrollLeft + clientWidth].map((x) => (x - MARGIN) / this.#scale);
    this.onScroll(Math.max(start, 0), Math.min(end, this.player.duration));
  }

  #wheel(event) {
    if (!event.ctrlKey && !event.metaKey) return; // a pinch on a touchpad comes with ctrlKey too
    event.preventDefault();
    this.#zoom(this.#scale * Math.exp(-Math.max(Math.min(event.deltaY, 40), -40) / 150), this.#x(event));
  }

  #key(event) {
    const factor = { "+": ZOOM_STEP, "=": ZOOM_STEP, "-": 1 / ZOOM_STEP, 0: 0 }[event.key];
    if (event.ctrlKey || event.metaKey) return;
    if (event.key === " ") this.player.toggle();
    else if (factor !== undefined) this.#zoom(this.#scale * factor);
    else return;
    event.preventDefault();
  }
}
