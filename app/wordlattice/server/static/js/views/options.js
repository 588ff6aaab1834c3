// The options of a decoding: hints, phrases or a grammar, and the search settings.

import { field } from "../common/controls.js";
import { fill, h } from "../common/dom.js";

const lines = (text) => text.split("\n").map((line) => line.trim()).filter(Boolean);
const GUIDES = {
  hints: { title: "Hints", example: "Words or phrases to favour, one a line", values: lines },
  phrases: { title: "Phrases", example: "Recognise only one of these, one a line", values: lines },
  grammar: {
    title: "Grammar",
    example: "#JSGF V1.0;  (or SRGS)\ngrammar rooms;\npublic <room> = the (large | small) room;",
    values: (text) => (text.trim() ? [text] : []),
  },
};
const NUMBERS = ["beam", "lattice_beam", "acoustic_scale", "word_penalty", "nbest"];
const SCORES_KINDS = ["log_probs", "log_likelihoods", "probs", "logits"];
const DEFAULT_NBEST = 10;

/** One text box for each way to guide the search. Only the one in sight is sent. */
export function guideChoice() {
  let chosen = "hints";
  const [boxes, tabs] = [{}, []];
  for (const [name, { title, example }] of Object.entries(GUIDES)) {
    const code = name === "grammar" && "code";
    boxes[name] = h("textarea", { rows: 3, class: code, placeholder: example, spellcheck: "false", "aria-label": title });
    const radio = h("input", { type: "radio", name: "guide", checked: name === chosen, onchange: () => show(name) });
    tabs.push(h("label", {}, radio, title));
  }
  const place = h("div", { class: "guide" });
  const show = (name) => fill(place, boxes[(chosen = name)]);
  show(chosen);
  return {
    tabs: h("div", { class: "segments", role: "radiogroup", "aria-label": "Guide the search with" }, tabs),
    box: place,
    fields: () => GUIDES[chosen].values(boxes[chosen].value).map((value) => [chosen, value]),
  };
}

/** A setting that is left empty isn't sent, and shows the model's own. */
export function searchSettings() {
  const controls = Object.fromEntries(NUMBERS.map((name) => [name, h("input", { type: "number", step: "any" })]));
  Object.assign(controls, { rescore: h("select"), scores_kind: h("select") });
  const offer = (select, first, names) => fill(select, h("option", { value: "" }, first), names.map((name) => h("option", {}, name)));
  const fields = Object.entries(controls).map(([name, control]) => field(name, control));
  return {
    element: h("details", { class: "settings" }, h("summary", {}, "Search settings"), h("div", {}, fields)),
    showDefaults(model) {
      for (const name of NUMBERS) controls[name].placeholder = { ...model?.search, nbest: DEFAULT_NBEST }[name] ?? "";
      offer(controls.rescore, "none", model?.rescore ?? []).disabled = !model?.rescore.length;
      offer(controls.scores_kind, "the model's", SCORES_KINDS);
    },
    fields: (kind) =>
      Object.entries(controls)
        .filter(([name, { value }]) => value !== "" && (name !== "scores_kind" || kind === "scores"))
        .map(([name, { value }]) => [name, value]),
  };
}
