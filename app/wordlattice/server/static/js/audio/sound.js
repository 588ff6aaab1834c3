// A file as something to play. `play(start, end, done)` returns {time(), stop()}.

const RATE = 24000;
const MOST_DECODED_SECONDS = 1800;
const PEAKS_PER_SECOND = 500;
const FADE_SECONDS = 0.005;
const PROBE_MS = 3000;
let output = null;

/** Held as samples, so that a word starts and stops exactly, and there is a waveform to draw. */
class DecodedSound {
  constructor(buffer) {
    this.buffer = buffer;
    this.duration = buffer.duration;
    this.peaks = new Float32Array(Math.ceil(buffer.duration * PEAKS_PER_SECOND));
    const step = RATE / PEAKS_PER_SECOND;
    for (let channel = 0; channel < buffer.numberOfChannels; channel++) {
      const samples = buffer.getChannelData(channel);
      for (let at = 0; at < samples.length; at++) {
        const bin = (at / step) | 0;
        this.peaks[bin] = Math.max(this.peaks[bin], Math.abs(samples[at]));
      }
    }
    this.loudest = this.peaks.reduce((most, peak) => Math.max(most, peak), 0.01);
  }

  /** The highest sample between two times, as a share of the highest of all. */
  level(start, end) {
    let most = 0;
    const last = Math.min(Math.ceil(end * PEAKS_PER_SECOND), this.peaks.length);
    for (let bin = Math.floor(start * PEAKS_PER_SECOND); bin < last; bin++) most = Math.max(most, this.peaks[bin]);
    return most / this.loudest;
  }

  play(start, end, done) {
    output ??= new AudioContext();
    output.resume();
    const [source, fader] = [new AudioBufferSourceNode(output, { buffer: this.buffer }), new GainNode(output)];
    const [began, length] = [output.currentTime, end - start];
    fader.gain.setValueAtTime(0, began).linearRampToValueAtTime(1, began + FADE_SECONDS);
    fader.gain.setValueAtTime(1, began + Math.max(length - FADE_SECONDS, FADE_SECONDS));
    fader.gain.linearRampToValueAtTime(0, began + Math.max(length, 2 * FADE_SECONDS));
    source.connect(fader).connect(output.destination);
    source.onended = done;
    source.start(began, start, length);
    return { time: () => Math.min(start + output.currentTime - began, end), stop: () => source.stop() };
  }
}

/** Played straight from the file, as its samples would take gigabytes. */
class StreamedSound {
  constructor(audio) {
    this.audio = audio;
    this.duration = audio.duration || Infinity;
  }

  play(start, end, done) {
    const { audio } = this;
    audio.currentTime = start;
    audio.play().catch(done);
    const watch = setInterval(() => (audio.ended || audio.currentTime >= end) && done(), 10);
    const stop = () => {
      clearInterval(watch);
      audio.pause();
    };
    return { time: () => audio.currentTime, stop };
  }
}

async function open(file) {
  const audio = new Audio(URL.createObjectURL(file));
  await new Promise((resolve) => {
    audio.onloadedmetadata = audio.onerror = resolve;
    setTimeout(resolve, PROBE_MS); // a browser may put off loading media, as in a hidden tab
  });
  // A recording that was written as a stream has no length in its header: take it for 32 kbit/s.
  const seconds = Number.isFinite(audio.duration) ? audio.duration : file.size / 4000;
  if (!audio.error && seconds > MOST_DECODED_SECONDS) return new StreamedSound(audio);
  URL.revokeObjectURL(audio.src);
  if (audio.error) return null;
  return new DecodedSound(await new OfflineAudioContext(1, 1, RATE).decodeAudioData(await file.arrayBuffer()));
}

const opened = new WeakMap();

/** Resolves to null for a file that this browser can't play. The service reads more kinds than browsers do. */
export function soundOf(file) {
  if (!opened.has(file)) opened.set(file, open(file).catch(() => null));
  return opened.get(file);
}
