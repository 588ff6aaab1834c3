// An alignment on a time axis: a tier of words, and one of their phones or letters.

import { card } from "../common/controls.js";
import { h, svg } from "../common/dom.js";
import { period } from "../common/format.js";
import { doubt } from "../results/shading.js";
import { labelWidth } from "./labels.js";
import { Timeline } from "./timeline.js";

const WORDS = { y: 8, height: 34 };
const PHONES = { y: 46, height: 24 };

/** `choose(place)` is called for a click on a word. Returns the element and its timeline. */
export function tiersCard({ words, phones, skipped }, player, choose, onScroll) {
  const heard = (interval) => () => player.play(interval.start, interval.end);
  const boxes = [
    ...words.map((word, place) => ({ ...word, ...WORDS, kind: "spoken", label: word.word, onclick: () => choose(place) })),
    ...phones.map((phone) => ({ ...phone, ...PHONES, kind: "phone", onclick: heard(phone) })),
    ...skipped.map((gap) => ({ ...gap, ...WORDS, kind: "skipped", label: "not in the transcript", onclick: heard(gap) })),
  ].filter(({ start, end }) => end > start);

  function drawBox(box, scale) {
    const { kind, label, y, height, onclick, confidence = 1 } = box;
    const [x, width] = [box.start * scale, (box.end - box.start) * scale];
    const overflow = labelWidth(label) * (kind === "phone" ? 0.8 : 1) - (width - 2);
    const squeezed = overflow > 0 && { textLength: width - 2, lengthAdjust: "spacingAndGlyphs" };
    return svg(
      "g",
      { class: `box playable ${kind}`, style: { "--doubt": doubt(confidence) }, onclick },
      svg("title", {}, `${label}\n${period(box)}`),
      svg("rect", { x: x + 0.5, y, width: Math.max(width - 1, 0.5), height, rx: 4 }),
      overflow < width / 2 && svg("text", { class: "label", x: x + width / 2, y: y + height / 2 + 4, ...squeezed }, label),
    );
  }

  const arrange = (scale) => ({
    height: PHONES.y + PHONES.height + 12,
    draw: (left, right) =>
      boxes
        .filter(({ start, end, kind }) => end * scale >= left && start * scale <= right && (kind !== "phone" || scale > 60))
        .map((box) => drawBox(box, scale)),
  });
  const timeline = new Timeline("Words on a time axis", player, arrange, onScroll);
  return { element: card("Timeline", [h("span", { class: "summary" }), timeline.zoomControls], timeline.element), timeline };
}
