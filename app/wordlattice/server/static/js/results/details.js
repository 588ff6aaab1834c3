// What there is to say about the selected word.

import { meter } from "../common/controls.js";
import { h } from "../common/dom.js";
import { percent, period } from "../common/format.js";

const MOST_CHOICES = 6;

const heading = (word, note) => [h("h3", { dir: "auto" }, word.word), h("p", { class: "note" }, note)];
const timeAndConfidence = (word) => `${period(word)} · confidence ${percent(word.confidence)}`;

/** The slot of the confusion network that offers this word, and overlaps it most. */
function slotOf(word, slots, frameShift) {
  const [start, end] = [word.start_frame * frameShift, word.end_frame * frameShift];
  const overlap = (slot) => Math.min(slot.end, end) - Math.max(slot.start, start);
  const offering = slots.filter((slot) => overlap(slot) > -1 && slot.choices.some((choice) => choice.word === word.word));
  return offering.sort((a, b) => overlap(b) - overlap(a))[0];
}

export function alternatives(word, { confusions, frame_shift }) {
  const choices = slotOf(word, confusions.slots, frame_shift)?.choices ?? [];
  const row = (choice) =>
    h(
      "li",
      { class: choice.word === word.word && "taken" },
      choice.word === null ? h("i", {}, "no word") : h("span", { dir: "auto" }, choice.word),
      meter(choice.posterior),
      h("span", { class: "number" }, percent(choice.posterior)),
    );
  return [
    heading(word, timeAndConfidence(word)),
    choices.length > 1
      ? [h("h4", {}, "Alternatives, by posterior"), h("ol", { class: "choices" }, choices.slice(0, MOST_CHOICES).map(row))]
      : h("p", { class: "note" }, "No other word came close."),
  ];
}

export function alignmentOf(word, { phones, words }) {
  if (word.status === "not_in_audio") return heading(word, "Not found in the audio.");
  const place = words.indexOf(word);
  const own = phones.filter((phone) => phone.word === place);
  const unit = ({ label, start, end }) => h("li", {}, label, h("small", {}, Math.round(1000 * (end - start))));
  return [
    heading(word, timeAndConfidence(word)),
    word.spoken && h("p", { class: "note" }, "Spoken as ", h("q", {}, word.spoken.toLowerCase())),
    own.length > 0 && [h("h4", {}, "Units, in milliseconds"), h("ol", { class: "units" }, own.map(unit))],
  ];
}
