// One index on the service, with the audio that this browser has for it.

import { forgetAudio, keepAudio, keptAudio } from "../audio/kept.js";
import { Player } from "../audio/player.js";
import { soundOf } from "../audio/sound.js";
import { json, missing, segment, send } from "../common/api.js";
import { clock } from "../common/format.js";
import { kindOf, submit } from "./source.js";

const PAGE_SIZE = 50;
const LENGTH_TOLERANCE = 0.5; // seconds

export const indexNames = async (watching) =>
  (await json({ path: "v1/indexes", query: [["limit", 1000]] }, watching)).indexes.map(({ name }) => name);

export class Index {
  #last = {}; // the file that was opened last, to keep its samples

  constructor(name) {
    this.name = name;
  }

  #path(...parts) {
    return ["v1/indexes", ...[this.name, ...parts].map(segment)].join("/");
  }

  /** This, `recordings` and `recording` resolve to null if there is no such thing. */
  info(watching) {
    return json({ path: this.#path() }, watching).catch(missing);
  }

  recordings(cursor, watching) {
    const query = [["limit", PAGE_SIZE], ...(cursor ? [["cursor", cursor]] : [])];
    return json({ path: this.#path("recordings"), query }, watching).catch(missing);
  }

  recording(id, watching) {
    return json({ path: this.#path("recordings", id) }, watching).catch(missing);
  }

  searchRequest(query) {
    return { path: this.#path("search"), query };
  }

  /** A recording's id is its file's name. */
  addRequest(file, fields) {
    return { method: "PUT", path: this.#path("recordings", file.name), fields: [[kindOf(file), file], ...fields] };
  }

  async add(request, file, lasting, watching) {
    const { reply, sound } = await submit(request, file, watching);
    await (sound ? keepAudio(this.name, reply, file, lasting) : forgetAudio(this.name, reply.id));
    return reply;
  }

  /** With no id, removes the whole index. */
  async remove(id, watching) {
    await send({ method: "DELETE", path: id === undefined ? this.#path() : this.#path("recordings", id) }, watching);
    await forgetAudio(this.name, id);
  }

  /** Gives a recording its audio, when it was indexed from elsewhere. */
  async attach(recording, file, lasting) {
    const sound = await soundOf(file);
    if (!sound) throw new Error(`this browser can't play ${file.name}`);
    if (Number.isFinite(sound.duration) && Math.abs(sound.duration - recording.duration) > LENGTH_TOLERANCE) {
      throw new Error(`${file.name} lasts ${clock(sound.duration)}, but the recording lasts ${clock(recording.duration)}`);
    }
    await keepAudio(this.name, recording, file, lasting);
  }

  async hasAudio(recording) {
    return Boolean(recording && (await keptAudio(this.name, recording)));
  }

  /** A new player of a recording that has its audio. */
  async player(recording) {
    const file = await keptAudio(this.name, recording);
    if (!file) throw new Error("this browser no longer has the recording's audio");
    const key = `${recording.indexed_at} ${recording.id}`;
    if (this.#last.key !== key) this.#last = { key, file };
    return new Player(await soundOf(this.#last.file), recording.duration);
  }
}
