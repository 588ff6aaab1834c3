// One piece of work at a time, with its progress, a way to cancel it, and its error.

import { Refusal } from "./api.js";
import { button, notice } from "./controls.js";
import { fill, h } from "./dom.js";

export class Work {
  element = h("div", { class: "work" });
  #running = null;

  /** Runs `task({signal, report})` in place of any that is still running. */
  async run(task) {
    this.#running?.abort();
    const running = (this.#running = new AbortController());
    const [stage, bar] = [h("span", { role: "status" }), h("progress", { "aria-label": "Progress" })];
    const report = (text, share) => {
      stage.textContent = share === undefined ? `${text}…` : `${text}… ${Math.floor(100 * share)}%`;
      if (share === undefined) bar.removeAttribute("value");
      else bar.value = share;
    };
    report("Working");
    fill(this.element, h("div", { class: "progress" }, stage, bar, button("Cancel", null, () => this.cancel())));
    try {
      await task({ signal: running.signal, report });
      if (!running.signal.aborted) fill(this.element);
    } catch (error) {
      if (!running.signal.aborted) this.fail(error);
    }
  }

  cancel() {
    this.#running?.abort();
    fill(this.element);
  }

  fail(error) {
    fill(this.element, notice("error", error instanceof Refusal ? `Error ${error.status}` : "Error", error.message));
    this.element.scrollIntoView({ block: "nearest" });
  }
}
