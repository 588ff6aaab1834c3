// The words as running text. It is one tab stop, and the arrow keys move within it.

import { h } from "../common/dom.js";
import { percent } from "../common/format.js";
import { doubt } from "./shading.js";

const PARAGRAPH_PAUSE = 1.2; // seconds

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

/** `onSelect(word)` hears of each selection. Returns the element, `select(place)`, and `choose(place)`, which plays too. */
export function transcript(words, player, onSelect) {
  let [selected, sounding] = [0, null];
  const buttons = words.map((word, place) => {
    const absent = word.status === "not_in_audio";
    const look = { class: absent ? "word absent" : "word shaded", style: { "--doubt": doubt(word.confidence) } };
    const title = absent ? "not in the audio" : `confidence ${percent(word.confidence)}`;
    return h("button", { type: "button", tabindex: place ? -1 : 0, title, ...look, onclick: () => choose(place) }, word.word);
  });

  const paragraphs = [];
  words.forEach((word, place) => {
    const before = words[place - 1];
    const breaks = !before || ("line" in word ? word.line !== before.line : word.start - before.end > PARAGRAPH_PAUSE);
    if (breaks) paragraphs.push(h("p", { dir: "auto" }, buttons[place]));
    else paragraphs.at(-1).append(" ", buttons[place]);
  });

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

  player.watch(() => {
    const place = wordAt(words, player.time);
    const now = player.playing && player.time < words[place]?.end ? buttons[place] : null;
    if (now === sounding) return;
    sounding?.classList.remove("sounding");
    now?.classList.add("sounding");
    if (now) bringIntoView(now);
    sounding = now;
  });
  return { element, select, choose };
}
