// The first view: what the decoder heard.

import { form, optionsOf, submitButton } from "../common/controls.js";
import { fill, h } from "../common/dom.js";
import { counted } from "../common/format.js";
import { alternatives } from "../results/details.js";
import { LATTICE_FORMATS, TRANSCRIPT_FORMATS } from "../results/downloads.js";
import { nbestCard } from "../results/nbest.js";
import { resultOf } from "../results/result.js";
import { latticeCard } from "../timeline/lattice.js";
import { ModelChoice } from "./models.js";
import { Options, checkWords, folded, guideChoice } from "./options.js";
import { Outcome } from "./outcome.js";
import { Source, notAnInput } from "./source.js";

const PARTS = [["include", "nbest,lattice,confusions"], ["index_min_posterior", "0"]];
const WELCOME = "Decode a recording to see its words, what else each one could have been, and the lattice behind them.";
const SEARCH = ["beam", "lattice_beam", "acoustic_scale", "word_penalty", "hint_weight"];

function present(outcome) {
  const { words, turns, model, hints, hints_heard, channels = [outcome.reply] } = outcome.reply;
  const heard = hints && `${hints_heard.length} of ${counted(hints.length, "hint")} heard`;
  const { content, player } = resultOf(outcome, {
    summary: [counted(words.length, "word"), turns && counted(turns.length, "turn"), model && `model ${model}`, heard],
    describe: alternatives,
    timelineCard: latticeCard,
  });
  return [content, channels.map((part) => part.nbest.length > 0 && nbestCard(part, player))];
}

export function decodeView() {
  const [outcome, guide] = [new Outcome("decode", WELCOME, present), guideChoice()];
  const reading = new Options(["channel", "scores_kind", "key", "symbols", "frame_shift", "separators"]);
  const settings = new Options([...SEARCH, "min_fit", "nbest", "rescore", "language", "track", "sample_rate"]);
  const model = new ModelChoice({ onChange: showDefaults });
  const groups = [model, guide, reading, settings];
  const source = new Source({ note: "Audio in any common format, a score matrix or a lattice", onFiles });

  /** A setting that is left empty shows the model's own. */
  function showDefaults(chosen) {
    const { rescore } = settings.controls;
    for (const name of SEARCH) settings.controls[name].placeholder = chosen?.search?.[name] ?? "the model's";
    fill(rescore, optionsOf([["", "none"], ...(chosen?.rescore ?? []).map((name) => [name, name])])).disabled = !chosen?.rescore.length;
  }

  function pick(chosen) {
    const hadLattice = source.kind?.isNumbered;
    if (!source.pick(chosen)) return;
    for (const name of hadLattice ? ["key", "symbols"] : ["key"]) reading.set(name); // they were the last file's
    for (const options of [reading, settings]) options.showFor(source.kind);
  }

  /** A word table may come with its lattice, before it or after it. */
  function onFiles(chosen) {
    const stray = chosen.find(({ kind }) => !kind.input && !kind.isTable);
    if (stray) throw notAnInput(stray);
    pick(chosen);
    const table = chosen.find(({ kind }) => kind.isTable);
    if (table) reading.set("symbols", table.file);
    if (table && !source.kind?.isNumbered) throw notAnInput(table);
    decode();
  }

  function fieldsFor(kind) {
    const fields = groups.flatMap((group) => group.fields(kind));
    checkWords(kind, fields);
    return [...fields, ...PARTS];
  }

  /** With each channel by itself there is no one lattice to write. */
  function decode() {
    const byChannel = source.kind?.input === "audio" && reading.controls.channel.value === "all";
    outcome.submit("v1/decode", source, fieldsFor, Object.keys({ ...TRANSCRIPT_FORMATS, ...(!byChannel && LATTICE_FORMATS) }));
  }

  async function resume() {
    const content = await outcome.queue.resume();
    if (!content) return;
    pick([content]);
    for (const group of groups) group.restore(content.request.fields);
  }

  reading.controls.symbols.addEventListener("change", decode);
  const choices = h("div", { class: "row" }, guide.tabs, model.element, submitButton("Decode"));
  const about = h("div", { class: "about" }, model.note, reading.element);
  const options = h("div", { class: "options" }, choices, guide.box, about, folded("More settings", settings.element));
  return { content: [form({ class: "card request" }, decode, source.element, options), outcome.element], source, model, resume };
}
