// A lattice as a graph that can be read. Its arcs repeat a word once for each history and each slightly different
// time, so those of one word that cover one frame become a single span. No path can take two of them, so their
// posteriors add up exactly. A link is the probability that one span follows another, across any silence.

import { bare } from "../common/format.js";

function append(lists, key, item) {
  if (lists.has(key)) lists.get(key).push(item);
  else lists.set(key, [item]);
}

const total = (arcs) => arcs.reduce((sum, arc) => sum + arc.posterior, 0);

/**
 * Sets each word arc's `span`. The best path's words are gathered first, and then the likeliest arcs that are left, each
 * at the frame where most of its word is.
 */
function gatherSpans(arcs, bestWords, frameShift) {
  const spoken = arcs.filter((arc) => arc.word !== null).sort((a, b) => b.posterior - a.posterior);
  const covering = new Map(); // frame -> the arcs that cover it
  for (const arc of spoken) {
    for (let frame = arc.start_frame; frame < Math.max(arc.end_frame, arc.start_frame + 1); frame++) {
      append(covering, frame, arc);
    }
  }
  const spans = [];
  const gather = ({ word, start_frame, end_frame }, best) => {
    const span = { word, best, start: start_frame * frameShift, end: end_frame * frameShift, posterior: 0 };
    const [name, middle] = [bare(word), Math.floor((start_frame + end_frame) / 2)];
    const freeAt = (frame) => (covering.get(frame) ?? []).filter((arc) => !arc.span && arc.name === name);
    let own = freeAt(middle);
    for (let frame = start_frame; frame < end_frame; frame++) {
      const others = freeAt(frame);
      if (total(others) > total(own)) own = others;
    }
    for (const arc of own) arc.span = span;
    span.posterior = Math.min(total(own), 1);
    spans.push(span);
  };
  bestWords.forEach(gather);
  for (const arc of spoken) if (!arc.span) gather(arc, null);
  return spans;
}

function add(sums, key, amount) {
  sums.set(key, (sums.get(key) ?? 0) + amount);
}

/** Arcs go from lower nodes to higher ones, so one backward sweep finds which spans can come next at each node. */
function gatherLinks(arcs, nodes, first, last) {
  const leaving = new Map();
  for (const arc of arcs) append(leaving, arc.from, arc);
  const next = Array.from({ length: nodes }, () => new Map());
  const flows = new Map([[first, next[0]]]);
  next[nodes - 1].set(last, 1);
  for (let node = nodes - 1; node >= 0; node--) {
    const out = leaving.get(node) ?? [];
    const through = total(out);
    for (const { span, to, posterior } of out) {
      if (span) add(next[node], span, posterior / through);
      if (span && !flows.has(span)) flows.set(span, new Map());
      for (const [after, chance] of next[to]) {
        add(span ? flows.get(span) : next[node], after, (span ? posterior : posterior / through) * chance);
      }
    }
  }
  return [...flows].flatMap(([from, sums]) => [...sums].map(([to, posterior]) => ({ from, to, posterior })));
}

/**
 * Spans come best path first, and then likeliest first. A span's `best` is its place in that path, or null.
 * `ends` are the lattice's first and last node, as spans with no word. `neighbours` are each span's, likeliest first.
 */
export function wordGraph(lattice, bestWords) {
  const { node_frames: frames, frame_shift: shift } = lattice;
  const arcs = lattice.arcs
    .filter((arc) => arc.posterior > 0)
    .map((arc) => ({ ...arc, name: bare(arc.word), start_frame: frames[arc.from], end_frame: frames[arc.to] }));
  const spans = gatherSpans(arcs, bestWords, shift);
  spans.sort((a, b) => (a.best ?? bestWords.length) - (b.best ?? bestWords.length) || b.posterior - a.posterior);
  const node = (frame, best) => ({ word: "", best, start: frame * shift, end: frame * shift, posterior: 1 });
  const ends = [node(frames[0], -1), node(frames.at(-1), bestWords.length)];
  const links = gatherLinks(arcs, frames.length, ...ends).sort((a, b) => b.posterior - a.posterior);
  const neighbours = new Map();
  for (const { from, to } of links) {
    append(neighbours, from, to);
    append(neighbours, to, from);
  }
  return { spans, ends, links, neighbours };
}
