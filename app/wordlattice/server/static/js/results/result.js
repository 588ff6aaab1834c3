// What a decoding and an alignment both show: the waveform, the words under it, and timelines that follow them.

import { Player } from "../audio/player.js";
import { card, notice } from "../common/controls.js";
import { curlButton } from "../common/curl.js";
import { fill, h } from "../common/dom.js";
import { warningNotices } from "../common/messages.js";
import { overview } from "../timeline/overview.js";
import { downloadMenu } from "./downloads.js";
import { legend } from "./shading.js";
import { transcript } from "./transcript.js";

const FIRST_WORDS = 60; // the least sure of these is selected at first

/**
 * `outcome` is a request with all that came of it. `describe(word, reply)` fills the panel beside the words, and
 * `timelineCard` makes the card under them, or one for each channel. Returns the content and its player.
 */
export function resultOf(outcome, { summary, describe, timelineCard }) {
  const { request, file, kind, reply, files, sound } = outcome;
  const { words } = reply;
  const player = new Player(sound, Math.max(reply.duration, 0.01));
  const stretches = (reply.skipped ?? []).map((stretch) => ({ ...stretch, confidence: 0 }));
  const whole = overview(player, [...words, ...stretches]);
  const details = h("aside", { class: "details", "aria-label": "The selected word", "aria-live": "polite" });
  const text = transcript(reply, player, (word) => {
    fill(details, describe(word, reply));
    for (const { timeline } of lower) timeline.reveal(word.start);
  });
  const lower = (reply.channels ?? [reply]).map((part) => {
    const places = [...words.keys()].filter((place) => part === reply || words[place].channel === part.channel);
    return timelineCard(part, player, (place) => text.choose(places[place]), whole.showWindow);
  });
  const first = words.slice(0, FIRST_WORDS).map((word) => word.confidence);
  if (words.length) text.select(first.indexOf(Math.min(...first)));

  const upper = card(
    "Transcript",
    [h("span", { class: "summary" }, summary.filter(Boolean).join(" · ")), downloadMenu(files, file), curlButton(request)],
    warningNotices(reply.warnings),
    kind.input === "audio" && !sound && notice("warning", "No sound.", "This browser can't play this kind of file."),
    whole.element,
    words.length
      ? h("div", { class: "reading" }, h("div", {}, text.element, legend()), details)
      : h("p", { class: "empty" }, "No words were recognised."),
  );
  requestAnimationFrame(() => whole.element.scrollIntoView({ block: "nearest" })); // on a phone, it is below the form
  return { content: [upper, lower.map(({ element }) => element)], player };
}
