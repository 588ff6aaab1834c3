// A position in a recording, which moves while it plays. Only one player sounds at a time.

let sounding = null;

export const silence = () => sounding?.pause();

export class Player {
  time = 0;
  #playback = null;
  #listeners = [];

  /** With no sound, the position can still be set. */
  constructor(sound, duration) {
    this.sound = sound;
    this.duration = duration;
  }

  get playing() {
    return this.#playback !== null;
  }

  /** Calls back whenever the position or `playing` changes. */
  watch(listener) {
    this.#listeners.push(listener);
  }

  play(start, end = this.duration) {
    silence();
    this.time = Math.min(Math.max(start, 0), this.duration);
    if (!this.sound || end <= this.time) return this.#tell();
    const playback = this.sound.play(this.time, end, () => this.#playback === playback && this.pause(end));
    [this.#playback, sounding] = [playback, this];
    const tick = () => {
      if (this.#playback !== playback) return;
      this.time = playback.time();
      this.#tell();
      requestAnimationFrame(tick);
    };
    tick();
  }

  pause(time = this.time) {
    this.#playback?.stop();
    if (sounding === this) sounding = null;
    this.#playback = null;
    this.time = Math.min(Math.max(time, 0), this.duration);
    this.#tell();
  }

  seek(time) {
    if (this.playing) this.play(time);
    else this.pause(time);
  }

  toggle() {
    if (this.playing) this.pause();
    else this.play(this.time < this.duration - 0.05 ? this.time : 0);
  }

  #tell() {
    for (const listener of this.#listeners) listener();
  }
}
