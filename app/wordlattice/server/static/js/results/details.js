// What there is to say about the selected word.

import { meter } from "../common/controls.js";
import { h } from "../common/dom.js";
import { bare, channelName, percent, period } from "../common/format.js";

const MOST_CHOICES = 6;
const [NEAR_SECONDS, FAR_SECONDS] = [0.05, 1];

const heading = (word, note) => [h("h3", { dir: "auto" }, word.word), h("p", { class: "note" }, note)];
const timeAndConfidence = (word) =>
  [word.channel != null && channelName(word.channel), period(word), `confidence ${percent(word.confidence)}`].filter(Boolean).join(" · ");

/**
 * The word's own slot of the confusion network: the one with most of its posterior near its time. Time alone won't do,
 * as the slot beside it may hold a trace of the same word at the very same time.
 */
export function slotOf(word, slots, frameShift) {
  const [start, end] = [word.start_frame * frameShift, word.end_frame * frameShift];
  const distance = (slot) => Math.abs(slot.start - start) + Math.abs(slot.end - end);
  const posterior = ({ choices }) => choices.find((choice) => bare(choice.word) === bare(word.word))?.posterior ?? 0;
  const claim = (slot) => posterior(slot) / (1 + (distance(slot) / NEAR_SECONDS) ** 2);
  const near = slots.filter((slot) => slot.start < end + FAR_SECONDS && slot.end > start - FAR_SECONDS && posterior(slot));
  return near.sort((a, b) => claim(b) - claim(a))[0];
}

export function alternatives(word, reply) {
  const { confusions, frame_shift } = reply.channels?.find(({ channel }) => channel === word.channel) ?? reply;
  const choices = slotOf(word, confusions.slots, frame_shift)?.choices ?? [];
  const row = (choice) =>
    h(
      "li",
      { class: bare(choice.word) === bare(word.word) && "taken" },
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
