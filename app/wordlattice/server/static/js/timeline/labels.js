// How much room a label needs on the timeline.

const pen = new OffscreenCanvas(1, 1).getContext("2d");
const widths = new Map();

/** The size and weight are those of `.timeline .label`. */
export function labelWidth(text) {
  if (!widths.size) pen.font = `500 13px ${getComputedStyle(document.body).fontFamily}`;
  if (!widths.has(text)) widths.set(text, pen.measureText(text).width);
  return widths.get(text);
}
