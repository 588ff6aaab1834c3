// The words as running text. It is one tab stop, and the arrow keys move within it.

import { h } from "../common/dom.js";
import { channelName, clock, percent, period, spaceBetween } from "../common/format.js";
import { doubt } from "./shading.js";

const PARAGRAPH_PAUSE = 1.2; // seconds
const PARAGRAPH_WORDS = 50; // after so many, a paragraph ends with its sentence
const SENTENCE_END = /\p{Sentence_Terminal}\p{P}*$/u;

/** Whether a word begins a paragraph, when the one before it is the last of `length` in its own. */
function begins(word, before, length) {
  if (!before) return true;
  if ("line" in word) return word.line !== before.line;
  const isFull = length >= PARAGRAPH_WORDS && SENTENCE_END.test(before.word);
  return isFull || word.channel !== before.channel || word.start - before.end > PARAGRAPH_PAUSE;
}

function turnLabel({ channel, start }) {
  return h("span", { class: "turn", "data-side": channel % 2 }, channelName(channel), h("small", {}, clock(start, 0)));
}

function skippedMark(stretch, player) {
  const looks = { type: "button", class: "skipped", title: period(stretch), onclick: () => player.play(stretch.start, stretch.end) };
  return h("button", looks, `${(stretch.end - stretch.start).toFixed(1)} s of speech not in the transcript`);
}

/** The place of the last word that starts by a time. */
function wordAt(words, time) {
  let [low, high] = [0, words.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (words[middle].start <= time) low = middle + 1;
    else high = middle;
  }
  return low - 1;
}

/**
 * `skipped` is the speech that an aligned transcript lacks, and `onSelect(word)` hears of each selection. Returns the
 * element, `select(place)`, and `choose(place)`, which plays too.
 */
export function transcript({ words, skipped = [] }, player, onSelect) {
  let [selected, sounding] = [0, null];
  const buttons = words.map((word, place) => {
    const absent = word.status === "not_in_audio";
    const look = { class: absent ? "word absent" : "word shaded", style: { "--doubt": doubt(word.confidence) } };
    const title = absent ? "not in the audio" : `confidence ${percent(word.confidence)}`;
    return h("button", { type: "button", tabindex: place ? -1 : 0, title, ...look, onclick: () => choose(place) }, word.word);
  });

  const [paragraphs, unmarked] = [[], [...skipped]];
  const markSkipped = (until) => {
    while (unmarked[0]?.start < until) paragraphs.at(-1).append(" ", skippedMark(unmarked.shift(), player), " ");
  };
  let first = 0; // word of the last paragraph
  words.forEach((word, place) => {
    if (begins(word, words[place - 1], place - first)) {
      paragraphs.push(h("p", { dir: "auto" }, word.channel != null && word.channel !== words[place - 1]?.channel && turnLabel(word)));
      first = place;
    } else paragraphs.at(-1).append(spaceBetween(words[place - 1].word, word.word));
    markSkipped(word.start);
    paragraphs.at(-1).append(buttons[place]);
  });
  if (words.length) markSkipped(Infinity);

  const onkeydown = (event) => {
    const place = { ArrowLeft: selected - 1, ArrowRight: selected + 1, Home: 0, End: words.length - 1 }[event.key];
    if (place === undefined || event.altKey) return;
    event.preventDefault();
    if (!buttons[place]) return;
    select(place);
    buttons[place].focus();
  };
  const element = h("div", { class: "transcript", role: "toolbar", "aria-label": "Words", onkeydown }, paragraphs);

  /** Scrolls the text, but never the page. */
  function bringIntoView({ offsetTop, offsetHeight }) {
    const { scrollTop, clientHeight } = element;
    if (offsetTop < scrollTop || offsetTop + offsetHeight > scrollTop + clientHeight) {
      element.scrollTop = offsetTop - clientHeight / 3;
    }
  }

  function select(place) {
    Object.assign(buttons[selected], { tabIndex: -1, ariaCurrent: null });
    Object.assign(buttons[place], { tabIndex: 0, ariaCurrent: "true" });
    selected = place;
    bringIntoView(buttons[place]);
    onSelect(words[place]);
  }

  function choose(place) {
    select(place);
    player.play(words[place].start, words[place].end);
  }

  const inTime = words.map(({ start }, place) => ({ start, place })).sort((a, b) => a.start - b.start); // turns overlap
  player.watch(() => {
    const place = inTime[wordAt(inTime, player.time)]?.place;
    const now = player.playing && player.time < words[place]?.end ? buttons[place] : null;
    if (now === sounding) return;
    sounding?.classList.remove("sounding");
    now?.classList.add("sounding");
    if (now) bringIntoView(now);
    sounding = now;
  });
  return { element, select, choose };
}
