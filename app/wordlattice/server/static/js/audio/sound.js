// A file as something to play. `play(start, end, done)` returns {time(), stop()}.

import { indexFrames } from "./frames.js";

const RATE = 24000;
const PEAKS_PER_SECOND = 500;
const FADE_SECONDS = 0.005;
const PROBE_MS = 3000;
const WARM_UP_SECONDS = 0.05; // an MP3 frame needs some of those before it
const SLACK_SECONDS = 0.25;
let output = null;

const highest = (values, least = 0) => values.reduce((most, value) => Math.max(most, value), least);

function peaksOf(samples) {
  const step = RATE / PEAKS_PER_SECOND;
  const peaks = new Float32Array(Math.ceil(samples.length / step));
  for (let at = 0; at < samples.length; at++) {
    const bin = (at / step) | 0;
    peaks[bin] = Math.max(peaks[bin], Math.abs(samples[at]));
  }
  return peaks;
}

/** Held as samples, so that a word starts and stops exactly, and there is a waveform to draw. */
class DecodedSound {
  constructor(buffer) {
    this.buffer = buffer;
    this.peaks = Array.from({ length: buffer.numberOfChannels }, (_, channel) => peaksOf(buffer.getChannelData(channel)));
    this.loudest = highest(this.peaks.map((peaks) => highest(peaks)), 0.01);
  }

  /** The highest sample between two times, in one channel or in any, as a share of the highest of all. */
  level(start, end, channel) {
    const bins = [Math.floor(start * PEAKS_PER_SECOND), Math.ceil(end * PEAKS_PER_SECOND)];
    const channels = this.peaks[channel] ? [this.peaks[channel]] : this.peaks;
    return highest(channels.map((peaks) => highest(peaks.subarray(...bins)))) / this.loudest;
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

/** Played straight from the file, so that it takes no memory to speak of. `frames` are those of `indexFrames`. */
class StreamedSound {
  constructor(file, frames) {
    Object.assign(this, { file, frames });
  }

  play(start, end, done) {
    const { part, begins } = this.frames?.from(start - WARM_UP_SECONDS) ?? { part: this.file, begins: 0 };
    const audio = new Audio(URL.createObjectURL(part));
    if (!this.frames) audio.currentTime = start;
    audio.play().catch(done);
    const time = () => Math.max(begins + audio.currentTime, start);
    const watch = setInterval(() => (audio.ended || time() >= end) && done(), 10);
    const stop = () => {
      clearInterval(watch);
      release(audio);
    };
    return { time, stop };
  }
}

function release(audio) {
  URL.revokeObjectURL(audio.src);
  audio.removeAttribute("src");
  audio.load();
}

/**
 * Resolves, with nothing decoded, to a file's `duration` and `frames`; to null if this browser can't play it, as the
 * service reads more kinds than browsers do. The duration is no finite number if the file was written as a stream.
 */
export async function probe(file) {
  const audio = new Audio(URL.createObjectURL(file));
  await new Promise((resolve) => {
    audio.onloadedmetadata = audio.onerror = resolve;
    setTimeout(resolve, PROBE_MS); // a browser may put off loading media, as in a hidden tab
  });
  const { error, duration } = audio;
  release(audio);
  const frames = !error && (await indexFrames(file));
  return error ? null : { duration: frames?.duration ?? duration, frames };
}

/**
 * Resolves to a sound of the file, which lasts `duration` for the service; or to null. It is held as samples if it lasts
 * up to `mostDecoded` seconds, unless they fall short of the duration, as when a video's sound starts late.
 */
export async function soundOf(file, duration, mostDecoded) {
  const found = await probe(file);
  if (!found) return null;
  const decode = async () => new OfflineAudioContext(1, 1, RATE).decodeAudioData(await file.arrayBuffer());
  const buffer = duration <= mostDecoded && (await decode().catch(() => null));
  return buffer && buffer.duration > duration - SLACK_SECONDS ? new DecodedSound(buffer) : new StreamedSound(file, found.frames);
}
