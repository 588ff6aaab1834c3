// The options of a request, as controls. Each group has `fields(kind)` to send, and `restore(fields)` after a reload.

import { field, optionsOf } from "../common/controls.js";
import { fill, h } from "../common/dom.js";
import { channelName } from "../common/format.js";
import { EACH_CHANNEL, LABELS } from "../common/messages.js";

export const lines = (text) => text.split("\n").map((line) => line.trim()).filter(Boolean);
export const valuesOf = (fields, name) => fields.filter(([given]) => given === name).map(([, value]) => value);

const GUIDES = {
  hints: { example: "Words or phrases to favour, one a line", values: lines },
  phrases: { example: "Recognise only one of these, one a line", values: lines },
  grammar: {
    example: "#JSGF V1.0;  (or SRGS)\ngrammar rooms;\npublic <room> = the (large | small) room;",
    values: (text) => (text.trim() ? [text] : []),
  },
};

/** One text box for each way to guide the search. Only the one in sight is sent. */
export function guideChoice(examples = {}) {
  let chosen = "hints";
  const [boxes, radios, place] = [{}, {}, h("div", { class: "guide" })];
  const show = (name) => fill(place, boxes[(chosen = name)]);
  for (const [name, { example }] of Object.entries(GUIDES)) {
    const looks = { rows: 3, class: name === "grammar" && "code", placeholder: examples[name] ?? example, spellcheck: "false" };
    boxes[name] = h("textarea", { ...looks, "aria-label": LABELS[name] });
    radios[name] = h("input", { type: "radio", name: "guide", checked: name === chosen, onchange: () => show(name) });
  }
  show(chosen);
  const tabs = Object.keys(GUIDES).map((name) => h("label", {}, radios[name], LABELS[name]));
  return {
    tabs: h("div", { class: "segments", role: "radiogroup", "aria-label": "Guide the search with" }, tabs),
    box: place,
    fields: () => GUIDES[chosen].values(boxes[chosen].value).map((value) => [chosen, value]),
    restore(fields) {
      for (const name of Object.keys(GUIDES).filter((name) => valuesOf(fields, name).length)) {
        boxes[name].value = valuesOf(fields, name).join("\n");
        radios[name].click();
      }
    },
  };
}

const select = (choices) => h("select", {}, optionsOf(choices));
const number = (placeholder) => h("input", { type: "number", step: "any", placeholder });
const SCORES_KINDS = { log_probs: "log-probabilities", log_likelihoods: "log-likelihoods", probs: "probabilities", logits: "logits" };
const isAudio = (kind) => kind.input === "audio";
const isSearched = (kind) => kind.input !== "lattice";

/** How each option's control is made, and for which kinds of file it is. */
const OPTIONS = {
  channel: [() => select([["", "Mixed"], ["all", EACH_CHANNEL], ...[0, 1].map((at) => [at, `${channelName(at)} only`])]), isAudio],
  scores_kind: [() => select([["", "the model's"], ...Object.entries(SCORES_KINDS)]), (kind) => kind.input === "scores"],
  key: [() => h("input", { placeholder: "if it has several" }), (kind) => kind.isArchive],
  symbols: [() => h("input", { type: "file" }), (kind) => kind.isNumbered],
  frame_shift: [() => number("0.01 with no model"), (kind) => kind.isKaldi],
  separators: [() => h("input", { placeholder: "if it is of letters" }), (kind) => kind.isKaldi],
  language: [() => h("input", { placeholder: "any", size: 3 }), isSearched],
  track: [() => h("input", { type: "number", min: 0, placeholder: "the default" }), isAudio],
  sample_rate: [() => number("in hertz"), isAudio],
  beam: [number, isSearched],
  lattice_beam: [number],
  acoustic_scale: [number],
  word_penalty: [number],
  hint_weight: [number, isSearched],
  min_fit: [() => number("for a grammar"), isSearched],
  nbest: [() => number(10)],
  rescore: [() => select([])],
};

/** Controls for some of those options. One that is empty, or isn't for the file's kind, is not sent. */
export class Options {
  constructor(names) {
    this.controls = Object.fromEntries(names.map((name) => [name, OPTIONS[name][0]()]));
    this.element = h("div", { class: "grid" }, names.map((name) => field(LABELS[name], this.controls[name])));
    this.showFor({ input: "audio" });
  }

  #applying(kind) {
    return Object.keys(this.controls).filter((name) => (OPTIONS[name][1] ?? Boolean)(kind));
  }

  showFor(kind) {
    const names = this.#applying(kind);
    for (const [name, control] of Object.entries(this.controls)) control.parentNode.hidden = !names.includes(name);
  }

  /** `value` is a text, a file, or undefined for none. */
  set(name, value) {
    const control = this.controls[name];
    if (!(value instanceof File)) return (control.value = value ?? "");
    const carrier = new DataTransfer();
    carrier.items.add(value);
    control.files = carrier.files;
  }

  fields(kind) {
    const valueOf = ({ files, value }) => files?.[0] ?? value.trim();
    return this.#applying(kind).map((name) => [name, valueOf(this.controls[name])]).filter(([, value]) => value !== "");
  }

  restore(fields) {
    for (const name of Object.keys(this.controls)) this.set(name, valuesOf(fields, name)[0]);
  }
}

export const folded = (title, ...content) => h("details", { class: "settings" }, h("summary", {}, title), content);

/** Refuses a Kaldi lattice whose numbers nothing would turn into words. */
export function checkWords(kind, fields) {
  if (!kind.isNumbered || fields.some(([name]) => name === "symbols" || name === "model")) return;
  throw new Error("This Kaldi lattice has numbers for words. Add its word table (words.txt), or choose the model that made it.");
}
