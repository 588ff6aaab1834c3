// The n-best list, with each entry's differences from the best one marked, and long agreement left out.

import { card, meter } from "../common/controls.js";
import { h } from "../common/dom.js";
import { bare, ofChannel, percent } from "../common/format.js";

const CONTEXT = 4; // words on each side of a difference
const WHOLE = 24; // so many words are shown in full
const LEAST_OVERLAP = 0.5;
const LEAST_TELLING = 0.01; // confidence

/** Two words are one if they are spelled the same, at much the same time. */
function same(a, b) {
  const overlap = Math.min(a.end_frame, b.end_frame) - Math.max(a.start_frame, b.start_frame);
  return bare(a.word) === bare(b.word) && overlap >= LEAST_OVERLAP * Math.min(a.end_frame - a.start_frame, b.end_frame - b.start_frame);
}

/** Walks both in time order. A word of the best path shows as removed only where nothing takes its place. */
function compared(words, best) {
  const steps = [];
  let [added, removed] = [[], []];
  const flush = () => {
    steps.push(...(added.length ? added : removed));
    [added, removed] = [[], []];
  };
  for (let [at, other] = [0, 0]; at < words.length || other < best.length; ) {
    if (words[at] && best[other] && same(words[at], best[other])) {
      flush();
      steps.push({ word: words[at++] });
      other++;
    } else if (!best[other] || words[at]?.end_frame <= best[other].end_frame) added.push({ word: words[at++], tag: "ins" });
    else removed.push({ word: best[other++], tag: "del" });
  }
  flush();
  return steps;
}

function sentence(steps, player) {
  const differs = steps.some((step) => step.tag);
  const shown = steps.map((_, at) =>
    steps.length <= WHOLE || (differs ? steps.slice(Math.max(at - CONTEXT, 0), at + CONTEXT + 1).some((step) => step.tag) : at < WHOLE / 2),
  );
  return steps.map(({ word, tag }, at) => {
    if (!shown[at]) return shown[at - 1] !== false && h("span", { class: "gap" }, "… ");
    const onclick = () => player.play(word.start, word.end);
    return [tag ? h("button", { type: "button", onclick }, h(tag, {}, word.word)) : word.word, " "];
  });
}

/** No one reading of a long recording is likely to be right in every word, so those are compared with the best. */
export function nbestCard({ nbest, words, cost, channel }, player) {
  const isRelative = nbest.every(({ confidence }) => confidence < LEAST_TELLING);
  const share = (entry) => (isRelative ? Math.exp(cost.total - entry.cost.total) : entry.confidence);
  const row = (entry, rank) =>
    h(
      "tr",
      {},
      h("td", { class: "rank" }, rank + 1),
      h("td", { class: "sentence", dir: "auto" }, entry.text ? sentence(compared(entry.words, words), player) : h("i", {}, "no words")),
      h("td", { class: "number" }, meter(share(entry)), h("span", {}, percent(share(entry)))),
      h("td", { class: "number cost" }, rank ? `+${(entry.cost.total - cost.total).toFixed(2)}` : cost.total.toFixed(2)),
    );
  const columns = { rank: "#", sentence: "Words", number: isRelative ? "As likely as no. 1" : "Confidence", "number cost": "Cost" };
  const head = h("tr", {}, Object.entries(columns).map(([kind, title]) => h("th", { class: kind }, title)));
  return card(ofChannel("N-best", channel), null, h("table", { class: "nbest" }, h("thead", {}, head), h("tbody", {}, nbest.map(row))));
}
