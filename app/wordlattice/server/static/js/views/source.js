// Choosing what to send: a dropped or chosen file, a recording, or the sample.

import { record } from "../audio/microphone.js";
import { silence } from "../audio/player.js";
import { soundOf } from "../audio/sound.js";
import { json, send } from "../common/api.js";
import { button, chooseFiles } from "../common/controls.js";
import { fill, h } from "../common/dom.js";
import { clock, size } from "../common/format.js";
import { icon } from "../common/icons.js";
import { save } from "../results/downloads.js";

export const SAMPLE = { name: "speech.wav", text: "The meeting starts at 9, in the large room." };
const ENDINGS = { scores: /\.(npy|csv|tsv|ark|mat)$/i, lattice: /\.(slf|lat|lat\.txt|json|gz)$/i };
const [LONG_SECONDS, LONG_BYTES] = [15, 2e6];

/** The service tells formats by their content, but has to be told which of its three inputs a file is. */
export const kindOf = (file) => Object.keys(ENDINGS).find((kind) => ENDINGS[kind].test(file.name)) ?? "audio";

/** Sends a request about a file: as a job if it is long, since only a job reports its progress. */
export async function submit(request, file, watching) {
  const kind = kindOf(file);
  const sound = kind === "audio" ? await soundOf(file) : null;
  const asJob = sound ? sound.duration > LONG_SECONDS : file.size > LONG_BYTES;
  const reply = await json(request, { ...watching, asJob });
  watching.signal.throwIfAborted();
  return { request, reply, file, kind, sound, asJob };
}

export class Source {
  file = null;
  #status = h("p", { class: "chosen" });
  #stop = null;

  /** `onFiles(files, isSample)` hears of each choice, and `work` shows what goes wrong. */
  constructor({ note, multiple = false, work, onFiles }) {
    Object.assign(this, { multiple, work, onFiles });
    const recorder = button("Record", "microphone", () => this.#record(recorder).catch((error) => work.fail(error)));
    const buttons = [
      button(multiple ? "Choose files" : "Choose a file", "upload", () => chooseFiles((files) => this.take(files), multiple)),
      recorder,
      button("Try the sample", "wave", () => this.#sample().catch((error) => work.fail(error))),
    ];
    fill(this.#status, h("strong", {}, multiple ? "Drop recordings here" : "Drop a recording here"), h("small", {}, note));
    this.element = h("div", { class: "source" }, this.#status, h("div", { class: "buttons" }, buttons));
  }

  take(files, { isSample = false, isOnlyHere = isSample } = {}) {
    const [file] = files;
    if (!this.multiple) {
      this.file = file;
      const saving = isOnlyHere && [" · ", button("Save", null, () => save(file, file.name), { class: "link" })];
      fill(this.#status, h("strong", { dir: "auto" }, file.name), h("small", {}, `${kindOf(file)} · ${size(file.size)}`, saving));
    }
    this.onFiles(files, isSample);
  }

  async #sample() {
    this.take([new File([await send({ path: `static/${SAMPLE.name}` })], SAMPLE.name)], { isSample: true });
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
      this.take([file], { isOnlyHere: true });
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
