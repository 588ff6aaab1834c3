// A view's tasks, done one after another. They are stored with their files, so the queue carries on after a reload,
// and in the next tab if this one is closed.

import { fileStore } from "../common/database.js";
import { cancelJob } from "./jobs.js";
import { CAN_BE_TAKEN_OVER, abandonedEntries, newId, ownEntry, saveEntry } from "./ledger.js";
import { Work } from "./work.js";

const stored = fileStore("tasks");
const forget = ({ id }) => stored.remove(id).catch(() => {});

export class Queue {
  work = new Work(() => this.clear());
  #tasks = []; // each is {id, name, job, content}, and `content` is what a view gave to `add`
  #done = 0; // tasks of this batch before those
  #answered = false; // whether the one task that is left is kept only so that a reload shows its result again
  #running = false;
  #stage = () => {}; // reports the running task's stage again, with its place in the batch

  /**
   * `perform(content, task, watching)` does one task, and resolves to whether to keep it. If it fails, `onError(error,
   * name)` is told, and the next one starts; with no `onError`, the queue shows the error. `onEnd()` follows the last.
   */
  constructor(name, perform, { onError, onEnd } = {}) {
    Object.assign(this, { name, perform, onError, onEnd });
    addEventListener("beforeunload", (event) => {
      const isSafe = (task) => task.isStored && CAN_BE_TAKEN_OVER;
      if (!this.#answered && !this.#tasks.every(isSafe)) event.preventDefault();
    });
    this.#take(ownEntry(name));
  }

  /** Starts on what this tab had under way, or else on what a closed one left. Resolves to the first task's content. */
  async resume() {
    for (const entry of await abandonedEntries(this.name)) {
      if (!entry.answered && this.#tasks.length) continue;
      entry.remove();
      if (entry.answered) entry.tasks.forEach(forget);
      else this.#take(entry);
    }
    const [first] = this.#tasks;
    this.#start();
    const content = await first?.content;
    return first === this.#tasks[0] && !first?.isNew ? content : undefined;
  }

  /** Adds a task. Its content can be cloned, and has a `file`. */
  add(content) {
    if (this.#answered) this.clear();
    const task = { id: newId(), name: content.file.name, job: null, content, isNew: true };
    stored.put(task.id, content).then(() => (task.isStored = true), () => {}); // if it can't be, leaving is warned of
    this.#tasks.push(task);
    this.#stage();
    this.#start();
  }

  /** Drops every task, and cancels the one that runs. */
  clear() {
    for (const task of this.#tasks.splice(0)) {
      if (task.job && !this.#answered) cancelJob(task.job);
      forget(task);
    }
    [this.#done, this.#answered, this.#running] = [0, false, false];
    this.work.cancel();
    this.#save();
  }

  #take(entry) {
    if (!entry) return;
    this.#tasks = entry.tasks.map((task) => ({ ...task, content: stored.get(task.id).catch(() => {}), isStored: true }));
    [this.#done, this.#answered] = [entry.done, entry.answered];
  }

  #save() {
    const tasks = this.#tasks.map(({ id, name, job }) => ({ id, name, job }));
    saveEntry(this.name, { tasks, done: this.#done, answered: this.#answered });
  }

  #start() {
    this.#save();
    if (this.#running || !this.#tasks.length) return;
    this.work.run((watching) => this.#drain(watching));
  }

  async #drain(watching) {
    this.#running = true;
    while (this.#tasks.length) {
      const [task] = this.#tasks;
      const { keep, error } = await this.#attempt(task, watching).then((keep) => ({ keep }), (error) => ({ error }));
      watching.signal.throwIfAborted();
      this.#running = false;
      if (error?.status === 401) throw error; // the task stays, and the work runs again once there is a key
      this.#answered = Boolean(keep);
      if (!keep) forget(this.#tasks.shift());
      this.#running = !keep && this.#tasks.length > 0;
      this.#done = this.#running ? this.#done + 1 : 0;
      this.#save();
      if (error && !this.onError) throw error;
      if (error) this.onError(error, task.name);
      if (keep) return;
    }
    this.onEnd?.();
  }

  async #attempt(task, { signal, report }) {
    const reportPlace = (stage, share) => {
      const total = this.#done + this.#tasks.length;
      this.#stage = () => reportPlace(stage, share);
      report(total > 1 ? `${this.#done + 1} of ${total} · ${task.name} · ${stage}` : stage, share);
    };
    reportPlace("Working");
    task.noteJob = (job) => {
      task.job = job;
      if (job && signal.aborted) cancelJob(job);
      this.#save();
    };
    const content = await task.content;
    if (!content) throw new Error(`The page was left before the browser had stored ${task.name}. Choose it again.`);
    return this.perform(content, task, { signal, report: reportPlace });
  }
}
