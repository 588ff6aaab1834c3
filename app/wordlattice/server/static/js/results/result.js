// What a decoding and an alignment both show: the waveform, the words under it, and a timeline that follows them.

import { Player, silence } from "../audio/player.js";
import { card, notice, warningNotices } from "../common/controls.js";
import { curlButton } from "../common/curl.js";
import { fill, h } from "../common/dom.js";
import { Work } from "../common/work.js";
import { overview } from "../timeline/overview.js";
import { downloadMenu } from "./downloads.js";
import { legend } from "./shading.js";
import { transcript } from "./transcript.js";

const FIRST_WORDS = 60; // the least sure of these is selected at first

/**
 * `outcome` is what `submit` resolves to. `describe(word, reply)` fills the panel beside the words, and
 * `timelineCard` makes the card under them. Returns the content and its player.
 */
export function resultOf(outcome, { summary, formats, describe, timelineCard }) {
  const { request, reply, sound, kind } = outcome;
  const { words } = reply;
  silence();
  const player = new Player(sound, Math.max(reply.duration, 0.01));
  const stretches = (reply.skipped ?? []).map((stretch) => ({ ...stretch, confidence: 0 }));
  const whole = overview(player, [...words, ...stretches]);
  const details = h("aside", { class: "details", "aria-label": "The selected word", "aria-live": "polite" });
  const text = transcript(words, player, (word) => {
    fill(details, describe(word, reply));
    lower.timeline.reveal(word.start);
  });
  const lower = timelineCard(reply, player, text.choose, whole.showWindow);
  const first = words.slice(0, FIRST_WORDS).map((word) => word.confidence);
  if (words.length) text.select(first.indexOf(Math.min(...first)));

  const work = new Work();
  const upper = card(
    "Transcript",
    [h("span", { class: "summary" }, summary), downloadMenu(formats, outcome, work), curlButton(request)],
    work.element,
    warningNotices(reply.warnings.filter(({ code }) => code !== "short_nbest")), // the list shows how long it is
    kind === "audio" && !sound && notice("warning", "No sound", "This browser can't play this kind of file."),
    whole.element,
    words.length
      ? h("div", { class: "reading" }, h("div", {}, text.element, legend()), details)
      : h("p", { class: "empty" }, "No words were recognised."),
  );
  requestAnimationFrame(() => whole.element.scrollIntoView({ block: "nearest" })); // on a phone, it is below the form
  return { content: [upper, lower.element], player };
}
