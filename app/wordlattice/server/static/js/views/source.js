// Choosing what to send: a dropped or chosen file, a recording, or the sample.

import { record } from "../audio/microphone.js";
import { silence } from "../audio/player.js";
import { send } from "../common/api.js";
import { button, chooseFiles, linkButton } from "../common/controls.js";
import { fill, h } from "../common/dom.js";
import { clock, size } from "../common/format.js";
import { icon } from "../common/icons.js";
import { save } from "../results/downloads.js";
import { Work } from "../work/work.js";
import { kindOf } from "./kinds.js";

export const SAMPLE = { name: "speech.wav", text: "The meeting starts at 9, in the large room." };

export function notAnInput({ file, kind }, subject = file.name) {
  const what = kind.isTable ? "a word table, which goes with a Kaldi lattice" : file.size ? "text, and not a recording" : "empty";
  return new Error(`${subject} is ${what}.`);
}

export class Source {
  file = null;
  kind = null;
  work = new Work();
  #status = h("p", { class: "chosen" });
  #stop = null;

  /** `onFiles(chosen, isSample)` hears of each choice, as a list of {file, kind}. It may throw. */
  constructor({ note, multiple = false, onFiles }) {
    this.onFiles = onFiles;
    const recorder = button("Record", "microphone", () => this.#record(recorder).catch((error) => this.work.fail(error)));
    const buttons = [
      button(multiple ? "Choose files" : "Choose a file", "upload", () => chooseFiles((files) => this.take(files), true)),
      recorder,
      button("Try the sample", "wave", () => this.#sample()),
    ];
    fill(this.#status, h("strong", {}, multiple ? "Drop recordings here" : "Drop a recording here"), h("small", {}, note));
    this.element = h("div", { class: "source" }, this.#status, h("div", { class: "buttons" }, buttons), this.work.element);
  }

  take(files, isOnlyHere = false) {
    this.work.run(() => this.#tell(files, { isOnlyHere }));
  }

  /** Makes the one input among the chosen files the one in use. Returns whether there is one. */
  pick(chosen) {
    const inputs = chosen.filter(({ kind }) => kind.input);
    if (inputs.length > 1) throw new Error("This view takes one recording at a time. Search takes many at once.");
    for (const { file, kind, isOnlyHere } of inputs) {
      Object.assign(this, { file, kind });
      const saving = isOnlyHere && [" · ", linkButton("Save", () => save(file, file.name))];
      fill(this.#status, h("strong", { dir: "auto" }, file.name), h("small", {}, `${kind.title} · ${size(file.size)}`, saving));
    }
    return inputs.length > 0;
  }

  async #tell(files, { isSample = false, isOnlyHere = isSample }) {
    const chosen = await Promise.all(files.map(async (file) => ({ file, kind: await kindOf(file), isOnlyHere })));
    await this.onFiles(chosen, isSample);
  }

  #sample() {
    this.work.run(async (watching) => {
      const response = await send({ path: `static/${SAMPLE.name}` }, watching);
      await this.#tell([new File([await response.blob()], SAMPLE.name)], { isSample: true });
    });
  }

  async #record(recorder) {
    if (this.#stop) return this.#stop();
    silence();
    this.#stop = () => {}; // while the browser asks for permission
    let ticking;
    const show = (symbol, text) => fill(recorder, icon(symbol), text).classList.toggle("recording", symbol === "stop");
    const finish = (file) => {
      clearInterval(ticking);
      this.#stop = null;
      show("microphone", "Record");
      this.take([file], true);
    };
    this.#stop = await record(finish).catch((error) => {
      this.#stop = null;
      throw error;
    });
    const [began, elapsed] = [performance.now(), h("span", {}, clock(0, 0))];
    show("stop", ["Stop ", elapsed]);
    ticking = setInterval(() => (elapsed.textContent = clock(Math.floor((performance.now() - began) / 1000), 0)), 200);
  }
}
