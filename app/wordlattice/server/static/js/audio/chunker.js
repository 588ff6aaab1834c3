// An audio worklet that posts its input as 16-bit samples, a tenth of a second at a time.

class Chunker extends AudioWorkletProcessor {
  #chunk = new Int16Array(Math.round(sampleRate / 10));
  #filled = 0;

  process([[samples = []]]) {
    for (const sample of samples) {
      this.#chunk[this.#filled++] = 32767 * Math.max(Math.min(sample, 1), -1);
      if (this.#filled < this.#chunk.length) continue;
      this.port.postMessage(this.#chunk);
      this.#filled = 0;
    }
    return true;
  }
}

registerProcessor("chunker", Chunker);
