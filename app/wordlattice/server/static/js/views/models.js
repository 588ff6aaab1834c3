// The loaded models, and a list to choose one from.

import { field, notice } from "../common/controls.js";
import { fill, h } from "../common/dom.js";
import { LABELS } from "../common/messages.js";
import { patiently } from "../work/jobs.js";

const ABILITIES = { audio: "audio", scores: "score matrices", grammars: "grammars", alignment: "alignment" };
const MOST_NAMED = 3; // languages
const [LIST, LANGUAGES] = [new Intl.ListFormat("en"), new Intl.DisplayNames("en", { type: "language" })];

/** Resolves to the `models`, once the service has loaded them, and to `notices` of those that it couldn't load. */
export async function loadModels(watching) {
  const { data, unavailable } = await (await patiently({ path: "v1/models" }, watching)).json();
  const instead = data.find((model) => model.default && model.abilities.includes("audio"));
  const failed = ({ name, reason }) =>
    notice("warning", `The model ${name} couldn't be loaded.`, `${instead ? `Audio goes to ${instead.id} instead. ` : ""}The cause: ${reason}`);
  return { models: data, notices: unavailable.map(failed) };
}

function languageName(code) {
  try {
    return LANGUAGES.of(code);
  } catch {
    return code; // a model may state any
  }
}

function summary({ id, abilities, languages }) {
  const names = languages.map(languageName);
  const spoken = h("span", { title: names.join(", ") }, names.length > MOST_NAMED ? `${names.length} languages` : LIST.format(names));
  const uses = Object.keys(ABILITIES).filter((ability) => abilities.includes(ability)).map((ability) => ABILITIES[ability]);
  return h("li", {}, h("strong", {}, id), ": ", names.length > 0 && [spoken, "; "], uses.join(", "));
}

/** With none chosen, the service takes the first that can do what is asked. */
export class ModelChoice {
  #models = [];
  #select = h("select", { onchange: () => this.#changed() });
  element = field(LABELS.model, this.#select);
  note = h("ul", { class: "note models", "aria-label": "What the models can do" });

  /** A model that lacks the `needed` ability can't be chosen. `onChange(model)` is told the chosen one, if any. */
  constructor({ needed, onChange } = {}) {
    Object.assign(this, { needed, onChange });
  }

  show(models) {
    this.#models = models.filter(({ abilities }) => !this.needed || abilities.includes(this.needed));
    const option = (model) => h("option", { value: model.id, title: model.description, disabled: !this.#models.includes(model) }, model.id);
    fill(this.#select, h("option", { value: "" }, models.length ? "Automatic" : "none is loaded"), models.map(option));
    this.#changed();
  }

  #changed() {
    const chosen = this.#models.find(({ id }) => id === this.#select.value);
    fill(this.note, (chosen ? [chosen] : this.#models).map(summary));
    this.onChange?.(chosen);
  }

  /** Only a Kaldi lattice has use for a model. The others have their own words and scales, which a model's would replace. */
  fields(kind) {
    return this.#select.value && (kind.input !== "lattice" || kind.isKaldi) ? [["model", this.#select.value]] : [];
  }

  restore(fields) {
    const name = new Map(fields).get("model");
    this.#select.value = this.#models.some(({ id }) => id === name) ? name : "";
    this.#changed();
  }
}
