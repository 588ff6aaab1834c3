// One piece of work at a time, with its progress, a way to cancel it, and its error.

import { button } from "../common/controls.js";
import { fill, h } from "../common/dom.js";
import { onKey } from "../common/key.js";
import { errorNotice } from "../common/messages.js";

export class Work {
  element = h("div", { class: "work" });
  #running = null;
  #keyless = null; // the task that was refused for want of a key; it runs again once there is one

  /** `onCancel()` hears of the Cancel button. */
  constructor(onCancel = () => {}) {
    this.onCancel = onCancel;
    onKey(() => this.#keyless && this.run(this.#keyless));
  }

  /** Runs `task({signal, report})` in place of any that is still running. */
  async run(task) {
    this.cancel();
    const running = (this.#running = new AbortController());
    const [stage, bar] = [h("span", { role: "status" }), h("progress", { "aria-label": "Progress" })];
    const report = (text, share) => {
      stage.textContent = share === undefined ? `${text}…` : `${text}… ${Math.floor(100 * share)}%`;
      if (share === undefined) bar.removeAttribute("value");
      else bar.value = share;
    };
    report("Working");
    const cancel = button("Cancel", null, () => (this.cancel(), this.onCancel()));
    fill(this.element, h("div", { class: "progress" }, stage, bar, cancel));
    try {
      await task({ signal: running.signal, report });
      if (!running.signal.aborted) fill(this.element);
    } catch (error) {
      if (running.signal.aborted) return;
      if (error.status === 401) this.#keyless = task;
      this.fail(error);
    }
  }

  cancel() {
    this.#running?.abort();
    this.#keyless = null;
    fill(this.element);
  }

  fail(error) {
    fill(this.element, errorNotice(error));
    this.element.scrollIntoView({ block: "nearest" });
  }
}
