// A stream of audio to the service. It keeps the audio that has no final words yet, so when the connection is lost it
// connects again and sends that once more.

import { Refusal, address } from "../common/api.js";
import { apiKey } from "../common/key.js";

const RETRY_MS = 1000;
const UNSETTLED_SECONDS = 1.5; // so much of the audio that a final result answers may belong to the next utterance
const MOST_HELD_SECONDS = 300;
const STATUSES = { 1003: 415, 1008: 422, 1009: 413, 1011: 500 }; // of the close codes that trying again won't cure

export class LiveStream {
  #held = []; // chunks, each with its `samples` and the time of its `end`
  #sent = []; // the ends of those that await their reply
  #socket = null;
  #origin = 0; // when this connection's audio began
  #ending = false;
  #closed = false;
  seconds = 0;

  /** `config` is that of Vosk's protocol. `on` has `partial(text)`, `final(text, start, warnings)`, `away(isAway)` and `end(error)`. */
  constructor(config, on) {
    Object.assign(this, { config, on });
  }

  add(samples, rate) {
    if (this.#closed) return;
    this.rate = rate;
    const chunk = { samples, start: this.seconds, end: (this.seconds += samples.length / rate) };
    this.#held.push(chunk);
    if (this.seconds - this.#held[0].start > MOST_HELD_SECONDS) this.#close(new Error("The service has been away for five minutes."));
    else if (!this.#socket) this.#connect();
    else if (this.#socket.readyState === WebSocket.OPEN) this.#send(chunk);
  }

  /** Asks for the last words. If the service is away, those are given up. */
  end() {
    this.#ending = true;
    if (this.#socket?.readyState === WebSocket.OPEN) this.#socket.send('{"eof": 1}');
    else if (this.#socket?.readyState !== WebSocket.CONNECTING) this.#close(this.#socket && new Error("The service was away, so the last words are missing."));
  }

  #connect() {
    if (this.#closed) return;
    const query = apiKey() ? [["api_key", apiKey()]] : []; // a WebSocket can't have headers
    const socket = (this.#socket = new WebSocket(address({ path: "v1/stream", query }).replace(/^http/, "ws")));
    socket.onopen = () => {
      [this.#origin, this.#sent] = [this.#held[0]?.start ?? this.seconds, []];
      socket.send(JSON.stringify({ config: { ...this.config, sample_rate: this.rate } }));
      for (const chunk of this.#held) this.#send(chunk);
      if (this.#ending) this.end();
    };
    socket.onmessage = ({ data }) => this.#receive(JSON.parse(data));
    socket.onclose = ({ code, reason }) => {
      if (code in STATUSES) return this.#close(new Refusal(STATUSES[code], reason));
      if (this.#ending) return code === 1000 ? this.#close() : this.end();
      this.on.away(true);
      setTimeout(() => this.#connect(), RETRY_MS);
    };
  }

  #send({ samples, end }) {
    this.#sent.push(end);
    this.#socket.send(samples);
  }

  #receive({ partial, text, result = [], warnings = [] }) {
    const answered = this.#sent.shift() ?? this.#held[0]?.start;
    this.on.away(false);
    if (partial !== undefined) return this.on.partial(partial);
    const settled = result.length ? this.#origin + result.at(-1).end : answered - UNSETTLED_SECONDS;
    this.#held = this.#held.filter(({ start }) => start >= settled);
    this.on.final(text, this.#origin + (result[0]?.start ?? 0), warnings);
  }

  #close(error) {
    if (this.#closed) return;
    this.#closed = true;
    this.#socket?.close();
    this.on.end(error);
  }
}
