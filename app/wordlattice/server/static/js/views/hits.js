// The hits of a search, each in its context, with a button that plays it.

import { iconButton, linkButton, meter } from "../common/controls.js";
import { fill, h, setStyle } from "../common/dom.js";
import { bare, channelName, clock, percent } from "../common/format.js";
import { icon } from "../common/icons.js";
import { flattened } from "./filters.js";

const LEAD_SECONDS = 0.6; // of what comes before and after
const [CONTEXT_WORDS, MOST_FIELDS] = [5, 4];

/** The match may be in its context twice, so the recording's words tell how many come before it. */
function marked({ context, text, start, channel }, spoken) {
  const [words, sought] = [context.split(" "), text.split(" ").map(bare)];
  const earlier = spoken.filter((word) => word.channel === channel && word.start + word.end < 2 * start);
  const before = Math.min(earlier.length, CONTEXT_WORDS);
  const places = [...words.keys()].filter((at) => sought.every((word, place) => bare(words[at + place]) === word));
  const [at] = places.sort((a, b) => Math.abs(a - before) - Math.abs(b - before));
  if (at === undefined) return context.split(text).flatMap((part, place) => [place > 0 && h("mark", {}, text), part]); // no spaces
  const [left, match, right] = [[0, at], [at, at + sought.length], [at + sought.length]].map((range) => words.slice(...range).join(" "));
  return [left, " ", h("mark", {}, match), " ", right];
}

/** `open()` resolves to a player of the hit's recording. */
function playButton(hit, row, open, work) {
  const [start, end] = [Math.max(hit.start - LEAD_SECONDS, 0), hit.end + LEAD_SECONDS];
  let player = null;
  const show = () => {
    setStyle(row, { "--played": (player.time - start) / (end - start) });
    if (row.classList.contains("playing") === player.playing) return;
    row.classList.toggle("playing", player.playing);
    fill(control, icon(player.playing ? "stop" : "play"));
  };
  const toggle = async () => {
    if (player?.playing) return player.pause();
    player = await open();
    player.watch(show);
    player.play(start, end);
  };
  const control = iconButton("Play this hit", "play", () => toggle().catch((error) => work.fail(error)), "round soft");
  return control;
}

/** With no `open`, the audio isn't at hand, and `attach()` asks for it. `words` are the recording's. */
export function hitRow(hit, { words, open, attach, work }) {
  const row = h("li", { class: "hit" });
  const silent = () => h("span", { class: "button square round silent", title: "This browser doesn't have the audio" }, icon("wave"));
  return fill(
    row,
    open ? playButton(hit, row, open, work) : silent(),
    h("p", { class: "context", dir: "auto" }, marked(hit, words)),
    h(
      "p",
      { class: "note" },
      h("bdi", { class: "id" }, hit.recording),
      ` · ${clock(hit.start)}`,
      hit.channel != null && [" · ", h("span", { class: "turn", "data-side": hit.channel % 2 }, channelName(hit.channel))],
      flattened(hit.metadata).slice(0, MOST_FIELDS).map(([name, value]) => [" · ", h("bdi", {}, `${name}: ${value}`)]),
      attach && [" · ", linkButton(open ? "Change audio" : "Attach audio", attach)],
    ),
    h("span", { class: "number", title: "confidence" }, meter(hit.confidence), h("span", {}, percent(hit.confidence))),
  );
}
