// The second view: when each word of a known transcript is said.

import { checkbox, field, form, submitButton } from "../common/controls.js";
import { fill, h } from "../common/dom.js";
import { counted } from "../common/format.js";
import { Work } from "../common/work.js";
import { alignmentOf } from "../results/details.js";
import { TRANSCRIPT_FORMATS } from "../results/downloads.js";
import { resultOf } from "../results/result.js";
import { tiersCard } from "../timeline/tiers.js";
import { ModelChoice } from "./models.js";
import { SAMPLE, Source, kindOf, submit } from "./source.js";

const WELCOME = "Give a recording and its transcript to find when each word is said, and where the two differ.";

function present(outcome) {
  const { words } = outcome.reply;
  const found = words.filter(({ status }) => status === "aligned").length;
  return resultOf(outcome, {
    summary: `${found.toLocaleString("en")} of ${counted(words.length, "word")} found`,
    formats: TRANSCRIPT_FORMATS,
    describe: alignmentOf,
    timelineCard: tiersCard,
  }).content;
}

export function alignView() {
  const [work, model] = [new Work(), new ModelChoice()];
  const example = "Paste what was said, as people write it. Each line starts a new subtitle.";
  const text = h("textarea", { rows: 4, required: true, dir: "auto", placeholder: example, "aria-label": "Transcript" });
  const language = h("input", { placeholder: "en", size: 3, title: "The language in which digits are read" });
  const strict = h("input", { type: "checkbox" });
  const results = h("div", { class: "results" }, h("p", { class: "empty" }, WELCOME));

  function onFiles(_, isSample) {
    work.cancel();
    fill(results);
    if (isSample && !text.value.trim()) text.value = SAMPLE.text;
    if (isSample || (text.value.trim() && text.value !== SAMPLE.text)) align();
    else text.select();
  }

  function align() {
    work.run(async (watching) => {
      const { file } = source;
      if (!file) throw new Error("choose a file, record, or try the sample first");
      const fields = [[kindOf(file), file], ["transcript", text.value], ...model.fields(), ["include", "phones"]];
      if (language.value.trim()) fields.push(["language", language.value.trim()]);
      if (strict.checked) fields.push(["strict", "true"]);
      fill(results, present(await submit({ method: "POST", path: "v1/align", fields }, file, watching)));
    });
  }

  const source = new Source({ note: "Audio in any common format, or a score matrix", work, onFiles });
  const choices = [checkbox("Keep every word", strict), field("Language", language), model.element, submitButton("Align")];
  const options = h("div", { class: "options" }, text, h("div", { class: "row" }, choices));
  return { content: [form({ class: "card request" }, align, source.element, options), work.element, results], source, model };
}
