// One index on the service, with the audio that this browser has for it.

import { forgetAudio, keepAudio, keptAudio } from "../audio/kept.js";
import { Player } from "../audio/player.js";
import { probe, soundOf } from "../audio/sound.js";
import { json, missing, segment, send } from "../common/api.js";
import { clock } from "../common/format.js";

const PAGE_SIZE = 50;
const LENGTH_TOLERANCE = 0.5; // seconds
const MOST_DECODED_SECONDS = 120;
const NAME = /^[\p{L}\p{N}_][\p{L}\p{N}_.-]{0,99}$/u;
let last = {}; // the recording that was played last, with its sound. No other's is held

export const indexNames = async (watching) =>
  (await json({ path: "v1/indexes", query: [["limit", 1000]] }, watching)).indexes.map(({ name }) => name);

export class Index {
  /** A name such as `a/b` would never reach the service's own check. */
  constructor(name) {
    if (!NAME.test(name)) {
      throw new Error("An index's name is up to 100 letters, digits, _, - and dots, with no spaces, and begins with no - or dot.");
    }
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

  /** A recording's id is its file's name. The request is refused with 412 if that is taken, or is about to be. */
  addRequest({ file, kind }, fields) {
    const headers = [["If-None-Match", "*"]];
    return { method: "PUT", path: this.#path("recordings", file.name), headers, fields: [[kind.input, file], ...fields] };
  }

  /** Keeps the file from which a recording was just made, if it can be played. */
  async keep(recording, { file, kind }, lasting) {
    const playable = kind.input === "audio" && (await probe(file));
    await (playable ? keepAudio(this.name, recording, file, lasting) : forgetAudio(this.name, recording.id));
  }

  /** With no id, removes the whole index. */
  async remove(id, watching) {
    await send({ method: "DELETE", path: id === undefined ? this.#path() : this.#path("recordings", id) }, watching);
    await forgetAudio(this.name, id);
  }

  /** Gives a recording its audio, when it was indexed from elsewhere, or in place of the wrong one. */
  async attach(recording, file, lasting) {
    const found = await probe(file);
    if (!found) throw new Error(`This browser can't play ${file.name}.`);
    if (Number.isFinite(found.duration) && Math.abs(found.duration - recording.duration) > LENGTH_TOLERANCE) {
      throw new Error(`${file.name} lasts ${clock(found.duration)}, but the recording lasts ${clock(recording.duration)}.`);
    }
    last = {};
    await keepAudio(this.name, recording, file, lasting);
  }

  async hasAudio(recording) {
    return Boolean(recording && (await keptAudio(this.name, recording)));
  }

  /** A new player of a recording that has its audio. */
  async player(recording) {
    const file = await keptAudio(this.name, recording);
    if (!file) throw new Error("This browser no longer has the recording's audio. Attach it again.");
    const key = `${this.name} ${recording.indexed_at} ${recording.id}`;
    if (last.key !== key) last = { key, sound: soundOf(file, recording.duration, MOST_DECODED_SECONDS) };
    return new Player(await last.sound, recording.duration);
  }
}
