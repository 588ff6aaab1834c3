// The first view: what the decoder heard.

import { form, submitButton } from "../common/controls.js";
import { fill, h } from "../common/dom.js";
import { counted } from "../common/format.js";
import { Work } from "../common/work.js";
import { alternatives } from "../results/details.js";
import { LATTICE_FORMATS, TRANSCRIPT_FORMATS } from "../results/downloads.js";
import { nbestCard } from "../results/nbest.js";
import { resultOf } from "../results/result.js";
import { latticeCard } from "../timeline/lattice.js";
import { ModelChoice } from "./models.js";
import { guideChoice, searchSettings } from "./options.js";
import { Source, kindOf, submit } from "./source.js";

const PARTS = [["include", "nbest,lattice,confusions"], ["index_min_posterior", "0"]];
const WELCOME = "Decode a recording to see its words, what else each one could have been, and the lattice behind them.";

function present(outcome) {
  const { reply } = outcome;
  const facts = [counted(reply.words.length, "word"), reply.model, reply.hints && counted(reply.hints.length, "hint")];
  const { content, player } = resultOf(outcome, {
    summary: facts.filter(Boolean).join(" · "),
    formats: { ...TRANSCRIPT_FORMATS, ...LATTICE_FORMATS },
    describe: alternatives,
    timelineCard: latticeCard,
  });
  return [content, reply.nbest.length > 0 && nbestCard(reply, player)];
}

export function decodeView() {
  const [work, guide, settings] = [new Work(), guideChoice(), searchSettings()];
  const model = new ModelChoice(settings.showDefaults);
  const source = new Source({ note: "Audio in any common format, a score matrix or a lattice", work, onFiles: decode });
  const results = h("div", { class: "results" }, h("p", { class: "empty" }, WELCOME));

  function decode() {
    work.run(async (watching) => {
      const { file } = source;
      if (!file) throw new Error("choose a file, record, or try the sample first");
      const kind = kindOf(file);
      const options = [...model.fields(kind), ...guide.fields(), ...settings.fields(kind)];
      const fields = [[kind, file], ...options, ...PARTS];
      if (results.file !== file) fill(results).file = file; // another file's words must not stand under this one's name
      fill(results, present(await submit({ method: "POST", path: "v1/decode", fields }, file, watching)));
    });
  }

  const choices = h("div", { class: "row" }, guide.tabs, model.element, submitButton("Decode"));
  const options = h("div", { class: "options" }, choices, guide.box, settings.element);
  return { content: [form({ class: "card request" }, decode, source.element, options), work.element, results], source, model };
}
