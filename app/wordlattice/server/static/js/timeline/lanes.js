// Where each span of a word graph goes: the best path in lane 0, and its rivals in the nearest free lane above or below.

import { percent } from "../common/format.js";
import { labelWidth } from "./labels.js";

const [CELL, GAP, MOST_INSET] = [2, 3, 7]; // pixels
const SURE = 0.995;
const FAINT = 0.001;
const [FEW_LANES, MANY_LANES] = [4, 10]; // on each side; many only for those who ask to see faint words

/** Which cells of one lane are taken. */
class Lane {
  #taken;

  constructor(width) {
    this.#taken = new Uint8Array(Math.ceil(width / CELL) + 1);
  }

  take(left, right) {
    const [first, last] = [Math.max(Math.floor(left / CELL), 0), Math.floor(right / CELL)];
    for (let cell = first; cell <= last; cell++) if (this.#taken[cell]) return false;
    this.#taken.fill(1, first, last + 1);
    return true;
  }
}

/** Of the links between placed spans: those above the floor, and each span's likeliest way in and way out. */
function shownLinks(links, places, floor) {
  const [entered, left] = [new Set(), new Set()];
  return links.flatMap(({ from, to, posterior }) => {
    if (!places.has(from) || !places.has(to)) return [];
    const best = from.best !== null && to.best === from.best + 1;
    if (!best && posterior < floor && left.has(from) && entered.has(to)) return [];
    left.add(from);
    entered.add(to);
    return [{ from: places.get(from), to: places.get(to), posterior, best }];
  });
}

/** A word's figure goes under it on the best path, and after it elsewhere. */
function measured(span, scale) {
  const inset = Math.min(((span.end - span.start) * scale) / 5, MOST_INSET);
  const [left, right] = [span.start * scale + inset, span.end * scale - inset];
  const figure = span.posterior < SURE ? percent(span.posterior) : "";
  const width = labelWidth(span.word) + (span.best === null ? 0.8 * labelWidth(` ${figure}`) : 0);
  return { span, left, right, figure, label: [(left + right - width) / 2, (left + right + width) / 2] };
}

/** Spans below the posterior `floor` are pruned, and those for which no lane has room are counted as `crowded`. */
export function placeSpans({ spans, ends, links, neighbours }, floor, scale) {
  const most = floor < FAINT ? MANY_LANES : FEW_LANES;
  const lanes = new Map(Array.from({ length: 2 * most + 1 }, (_, at) => [at - most, new Lane(ends[1].end * scale)]));
  const sideLanes = [...lanes.keys()].filter(Boolean);

  // Where the best path's labels would collide, the doubtful words keep theirs.
  const places = new Map(ends.map((span) => [span, { ...measured(span, scale), lane: 0 }]));
  for (const span of spans.filter(({ best }) => best !== null).sort((a, b) => a.posterior - b.posterior)) {
    const place = measured(span, scale);
    places.set(span, { ...place, lane: 0, labelled: lanes.get(0).take(place.label[0], place.label[1] + 1) });
  }

  // A rival keeps to the side of the rivals that it is linked with, so that a whole other phrase reads along a line.
  let crowded = 0;
  for (const span of spans.filter(({ best, posterior }) => best === null && posterior >= floor)) {
    const place = measured(span, scale);
    const beside = neighbours.get(span)?.map((other) => places.get(other)?.lane).find(Boolean);
    const distance = (lane) => Math.abs(lane) + (lane * beside < 0 ? 1.5 : 0);
    const room = [Math.min(place.left, place.label[0]) - GAP, Math.max(place.right, place.label[1]) + GAP];
    const lane = sideLanes.toSorted((a, b) => distance(a) - distance(b)).find((lane) => lanes.get(lane).take(...room));
    if (lane) places.set(span, { ...place, lane, labelled: true });
    else crowded++;
  }
  return { places: [...places.values()].sort((a, b) => a.left - b.left), links: shownLinks(links, places, floor), crowded };
}
