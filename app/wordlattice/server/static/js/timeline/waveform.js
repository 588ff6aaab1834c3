// A waveform as an SVG path.

import { svg } from "../common/dom.js";

/** Draws the pixels from `left` to `right`, at `scale` pixels a second, as bars `step` apart. */
export function waveform(sound, { left, right, scale, top, height, step, channel }) {
  const middle = top + height / 2;
  let d = "";
  for (let x = left - (left % step); x < right; x += step) {
    const half = Math.max(((sound?.level?.(x / scale, (x + step) / scale, channel) ?? 0) ** 0.75 * height) / 2 - 1, 0.25);
    d += `M${x + step / 2} ${(middle - half).toFixed(1)}v${(2 * half).toFixed(1)}`;
  }
  return svg("path", { class: "waveform", d, "stroke-width": step * 0.6 });
}
