// The hits of a search, each in its context, with a button that plays it.

import { button, iconButton, meter } from "../common/controls.js";
import { fill, h, setStyle } from "../common/dom.js";
import { clock, percent } from "../common/format.js";
import { icon } from "../common/icons.js";

const LEAD_SECONDS = 0.6; // of what comes before and after
const CONTEXT_WORDS = 5;

/** The match may be in its context twice, so the recording's words tell how many come before it. */
function marked({ context, text, start }, spoken) {
  const [words, length] = [context.split(" "), text.split(" ").length];
  const before = Math.min(spoken.filter((word) => word.start + word.end < 2 * start).length, CONTEXT_WORDS);
  const places = [...words.keys()].filter((at) => words.slice(at, at + length).join(" ") === text);
  const [at] = places.sort((a, b) => Math.abs(a - before) - Math.abs(b - before));
  if (at === undefined) return context;
  return [words.slice(0, at).join(" "), " ", h("mark", {}, text), " ", words.slice(at + length).join(" ")];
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

/** With no `open`, the audio isn't at hand, and the row offers `attach()`. `words` are the recording's. */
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
      !open && attach && [" · ", button("Attach audio", null, attach, { class: "link" })],
    ),
    h("span", { class: "number", title: "confidence" }, meter(hit.confidence), h("span", {}, percent(hit.confidence))),
  );
}
