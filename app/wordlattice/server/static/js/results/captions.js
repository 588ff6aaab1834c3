// Live captions: the final ones, which last as long as the tab does, and under them the words that may still change.

import { button, card } from "../common/controls.js";
import { fill, h } from "../common/dom.js";
import { clock } from "../common/format.js";
import { save } from "./downloads.js";

const NAME = "wordlattice-captions";
const WELCOME = "Press Start and speak. Words appear at once, and settle into a sentence at each pause.";
const NEAR_END = 40; // pixels

const row = ({ text, start }) => h("li", {}, h("small", {}, clock(start, 0)), h("p", { dir: "auto" }, text));

/** Returns the element, `partial(text)` and `final(text, start)`. */
export function captionsCard(notices) {
  const finals = JSON.parse(sessionStorage.getItem(NAME)) ?? [];
  const [list, partial] = [h("ol", {}, finals.map(row)), h("p", { class: "partial", dir: "auto" })];
  const welcome = h("p", { class: "empty" }, WELCOME);
  const box = h("div", { class: "captions", role: "log" }, welcome, list, partial);

  /** The newest words stay in view, unless the user has scrolled away from them. */
  function show(text, ...rows) {
    const following = box.scrollTop + box.clientHeight > box.scrollHeight - NEAR_END;
    list.append(...rows);
    fill(partial, text);
    welcome.hidden = Boolean(finals.length || text);
    if (following) box.scrollTop = box.scrollHeight;
  }

  function final(text, start) {
    if (!text) return show("");
    finals.push({ text, start });
    sessionStorage.setItem(NAME, JSON.stringify(finals));
    show("", row(finals.at(-1)));
  }

  function clear() {
    if (finals.length && !confirm("Clear the captions?")) return;
    finals.length = 0;
    sessionStorage.removeItem(NAME);
    fill(list);
    show("");
  }

  const download = () => save(finals.map(({ text }) => `${text}\n`).join(""), "captions.txt");
  const tools = [h("span", { class: "summary" }), button("Text", "download", download), button("Clear", "bin", clear)];
  show("");
  return { element: card("Captions", tools, notices, box), partial: show, final };
}
