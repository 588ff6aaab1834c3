// The loaded models, and a list to choose one from.

import { json, pause } from "../common/api.js";
import { field } from "../common/controls.js";
import { fill, h } from "../common/dom.js";

const RETRY_MS = 1000;

/** Waits while the service is starting. */
export async function loadModels(watching) {
  for (;;) {
    try {
      return (await json({ path: "v1/models" }, watching)).data;
    } catch (error) {
      if (error.status !== 503) throw error;
      watching.report("The service is loading its models");
      await pause(RETRY_MS);
    }
  }
}

export class ModelChoice {
  #models = [];
  #select = h("select");
  element = field("Model", this.#select);

  constructor(onChange = () => {}) {
    this.onChange = () => onChange(this.#models.find(({ id }) => id === this.#select.value));
    this.#select.addEventListener("change", this.onChange);
  }

  show(models) {
    this.#models = models;
    const option = ({ id, inputs, description, default: selected }) =>
      h("option", { value: id, selected, title: description }, inputs.includes("audio") ? id : `${id} (scores only)`);
    fill(this.#select, models.length ? models.map(option) : h("option", { value: "" }, "none is loaded"));
    this.onChange();
  }

  /** A lattice has its own scales, which a model's would replace. */
  fields(kind) {
    return kind !== "lattice" && this.#select.value ? [["model", this.#select.value]] : [];
  }
}
