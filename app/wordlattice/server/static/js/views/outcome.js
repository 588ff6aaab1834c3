// The lower part of the Decode and Align views: the one request under way, and then its result.

import { silence } from "../audio/player.js";
import { probe, soundOf } from "../audio/sound.js";
import { fill, h } from "../common/dom.js";
import { carryOut } from "../work/jobs.js";
import { Queue } from "../work/queue.js";

const [LONG_SECONDS, LONG_BYTES] = [15, 2e6];
const MOST_DECODED_SECONDS = 1800;

async function isLong(file, kind) {
  return file.size > LONG_BYTES || (kind.input === "audio" && (await probe(file))?.duration > LONG_SECONDS);
}

export class Outcome {
  #results = h("div", { class: "results" });

  /** `present({request, file, kind, reply, files, sound})` returns what to show. */
  constructor(name, welcome, present) {
    this.queue = new Queue(name, (content, task, watching) => this.#perform(content, task, watching));
    this.present = present;
    this.element = [this.queue.work.element, fill(this.#results, h("p", { class: "empty" }, welcome))];
  }

  /** An old result must not stand, or play on, under another file's name or beside an error. */
  clear() {
    this.queue.clear();
    if (this.#results.offsetParent) silence();
    fill(this.#results);
  }

  /** Sends `path` a source's file with the fields that `fieldsFor(kind)` gives, and asks for its result in all `formats`. */
  submit(path, { file, kind }, fieldsFor, formats) {
    this.clear();
    try {
      if (!file) throw new Error("Choose a file, record, or try the sample first.");
      this.queue.add({ request: { method: "POST", path, fields: [[kind.input, file], ...fieldsFor(kind)] }, file, kind, formats });
    } catch (error) {
      this.queue.work.fail(error);
    }
  }

  /** The result of a job is kept, so that a reload shows it again. */
  async #perform({ request, file, kind, formats }, task, watching) {
    fill(this.#results);
    const inEveryFormat = { ...request, fields: [...request.fields, ...formats.map((format) => ["also", format])] };
    const files = await (await carryOut(inEveryFormat, await isLong(file, kind), task, watching)).formData();
    const reply = JSON.parse(await files.get("json").text());
    const sound = kind.input === "audio" ? await soundOf(file, reply.duration, MOST_DECODED_SECONDS) : null;
    watching.signal.throwIfAborted();
    fill(this.#results, this.present({ request, file, kind, reply, files, sound }));
    return Boolean(task.job);
  }
}
