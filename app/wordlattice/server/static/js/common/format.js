// Numbers and words as people read them.

/** Only a certainty rounds to 100%, and only an impossibility to 0%. */
export function percent(share) {
  if (share > 0.999 && share < 1) return ">99.9%";
  if (share > 0 && share < 0.0001) return "<0.01%";
  const digits = share > 0.99 ? 3 : share < 0.001 ? 1 : 2;
  return `${Number((100 * share).toPrecision(digits))}%`;
}

/** Seconds as m:ss or h:mm:ss, with so many decimals. */
export function clock(seconds, decimals = 1) {
  const rounded = Number(seconds.toFixed(decimals));
  const [hours, minutes] = [Math.floor(rounded / 3600), Math.floor(rounded / 60) % 60];
  const rest = (rounded % 60).toFixed(decimals).padStart(decimals ? decimals + 3 : 2, "0");
  return hours ? `${hours}:${String(minutes).padStart(2, "0")}:${rest}` : `${minutes}:${rest}`;
}

export const period = ({ start, end }) => `${clock(start, 2)}–${clock(end, 2)}`;

export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

export const size = (bytes) => (bytes < 1e6 ? `${Math.ceil(bytes / 1e3)} kB` : `${(bytes / 1e6).toFixed(1)} MB`);

export const channelName = (channel) => `Channel ${channel}`;

export const ofChannel = (title, channel) => (channel == null ? title : `${title} of channel ${channel}`);

const UNSPACED = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\u3000-\u303f\uff00-\uff65]/u;

/** What stands between two words: a space, unless their script has none. */
export const spaceBetween = (a, b) => (UNSPACED.test([...a].at(-1)) && UNSPACED.test([...b][0]) ? "" : " ");

/** A written word as the index and the confusion network know it: with no capitals, and no punctuation around it. */
export const bare = (word) => word?.toLowerCase().replace(/^\p{P}+(?=\P{P})|(?<=\P{P})\p{P}+$/gu, "");
