// The view that finds when each word of a known transcript is said.

import { checkbox, form, submitButton } from "../common/controls.js";
import { h } from "../common/dom.js";
import { counted } from "../common/format.js";
import { LABELS } from "../common/messages.js";
import { alignmentOf } from "../results/details.js";
import { TRANSCRIPT_FORMATS } from "../results/downloads.js";
import { resultOf } from "../results/result.js";
import { tiersCard } from "../timeline/tiers.js";
import { textOf } from "./kinds.js";
import { ModelChoice } from "./models.js";
import { Options, folded, valuesOf } from "./options.js";
import { Outcome } from "./outcome.js";
import { SAMPLE, Source } from "./source.js";

const WELCOME = "Give a recording and its transcript to find when each word is said, and where the two differ.";
const EXAMPLE = "Paste what was said, as people write it, or drop a text file here. Each line starts a new subtitle.";

function present(outcome) {
  const { words, skipped, model } = outcome.reply;
  const found = words.filter(({ status }) => status === "aligned").length;
  const seconds = skipped.reduce((sum, { start, end }) => sum + end - start, 0);
  const lacking = skipped.length > 0 && `${counted(skipped.length, "passage")} (${seconds.toFixed(1)} s) not in the transcript`;
  return resultOf(outcome, {
    summary: [`${found.toLocaleString("en")} of ${counted(words.length, "word")} found`, lacking, model && `model ${model}`],
    describe: alignmentOf,
    timelineCard: tiersCard,
  }).content;
}

export function alignView() {
  const [outcome, model] = [new Outcome("align", WELCOME, present), new ModelChoice({ needed: "alignment" })];
  const text = h("textarea", { rows: 4, required: true, dir: "auto", placeholder: EXAMPLE, "aria-label": LABELS.transcript });
  const strict = h("input", { type: "checkbox" });
  const settings = new Options(["language", "channel", "track", "sample_rate", "scores_kind", "key"]);
  settings.controls.channel.querySelector("[value=all]").remove();
  const source = new Source({ note: "Audio in any common format, or a score matrix", onFiles });

  /** A file of text is the transcript. */
  async function onFiles(chosen, isSample) {
    if (chosen.some(({ kind }) => kind.input === "lattice")) throw new Error("A lattice can't be aligned. Give the recording itself.");
    for (const { file, kind } of chosen) if (kind.isText) text.value = await textOf(file);
    if (source.pick(chosen)) settings.showFor(source.kind);
    outcome.clear();
    if (isSample && !text.value.trim()) text.value = SAMPLE.text;
    if (source.file && (isSample || (text.value.trim() && text.value !== SAMPLE.text))) align();
    else if (source.file) text.select();
  }

  function align() {
    const fieldsFor = (kind) => [
      ["transcript", text.value],
      ...model.fields(kind),
      ...settings.fields(kind),
      ...(strict.checked ? [["strict", "true"]] : []),
      ["include", "phones"],
    ];
    outcome.submit("v1/align", source, fieldsFor, Object.keys(TRANSCRIPT_FORMATS));
  }

  async function resume() {
    const content = await outcome.queue.resume();
    if (!content) return;
    const { fields } = content.request;
    source.pick([content]);
    settings.showFor(content.kind);
    for (const group of [model, settings]) group.restore(fields);
    [text.value, strict.checked] = [valuesOf(fields, "transcript")[0], valuesOf(fields, "strict").length > 0];
  }

  const choices = h("div", { class: "row" }, checkbox(LABELS.strict, strict), model.element, submitButton("Align"));
  const options = h("div", { class: "options" }, text, choices, model.note, folded("More settings", settings.element));
  return { content: [form({ class: "card request" }, align, source.element, options), outcome.element], source, model, resume };
}
