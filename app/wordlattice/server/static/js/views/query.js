// The search box of an index, and its results.

import { addressable, json } from "../common/api.js";
import { button, checkbox, field, form, submitButton } from "../common/controls.js";
import { curlButton } from "../common/curl.js";
import { fill, h } from "../common/dom.js";
import { counted, percent } from "../common/format.js";
import { icon } from "../common/icons.js";
import { LABELS, warningNotices } from "../common/messages.js";
import { save } from "../results/downloads.js";
import { Work } from "../work/work.js";
import { filterPanel } from "./filters.js";
import { hitRow } from "./hits.js";

const FLOORS = [0.01, 0.1, 0.5, 0.9];
const SYNTAX = ["room", '"large room"', "meet*", "meating~", "nine OR ten", "room -small"];

/** `currentIndex()` is the index to search, and `attach(index, recording, work)` asks for a recording's audio. */
export function queryPanel(currentIndex, attach) {
  const [work, filters] = [new Work(), filterPanel(refresh)];
  const box = h("input", { type: "search", required: true, placeholder: "Words that were said", "aria-label": LABELS.q });
  const near = h("input", { type: "checkbox", onchange: refresh });
  const floor = h("select", { onchange: refresh }, FLOORS.map((value) => h("option", { value }, percent(value))));
  const [results, count] = [h("div", { class: "found" }), h("h2", { role: "status" })];
  let [query, page, shown] = [null, null, []]; // `shown` are the hits, each with its index, recording and row

  async function rowOf({ hit, index, recording }) {
    const open = (await index.hasAudio(recording)) && (() => index.player(recording));
    return hitRow(hit, { words: recording?.words ?? [], open, attach: recording && (() => attach(index, recording, work)), work });
  }

  async function withRows(index, hits, watching) {
    const ids = [...new Set(hits.map((hit) => hit.recording))];
    const recordings = await Promise.all(ids.map((id) => (addressable(id) ? index.recording(id, watching) : null)));
    const entries = hits.map((hit) => ({ hit, index, recording: recordings[ids.indexOf(hit.recording)] }));
    return Promise.all(entries.map(async (entry) => ({ ...entry, row: await rowOf(entry) })));
  }

  const showCount = () => fill(count, page.next ? `The first ${counted(shown.length, "hit")}` : counted(shown.length, "hit"));

  function search() {
    work.run(async (watching) => {
      const index = currentIndex();
      const options = [["q", query], ["min_confidence", floor.value], ...(near.checked ? [["near", "true"]] : []), ...filters.query()];
      const list = h("ol", { class: "hits" });
      const turn = async (cursor, watching) => {
        const next = await json(index.searchRequest([...options, ...(cursor ? [["cursor", cursor]] : [])]), watching);
        const added = await withRows(index, next.hits, watching);
        watching.signal.throwIfAborted();
        [page, shown] = [next, [...(cursor ? shown : []), ...added]];
        list.append(...added.map(({ row }) => row));
        showCount();
        more.hidden = !page.next;
      };
      const more = button("More hits", null, () => work.run((watching) => turn(page.next, watching)));
      await turn(null, watching).catch((error) => {
        if (!watching.signal.aborted) fill(results);
        throw error.status === 404 ? new Error(`The index "${index.name}" has no recordings yet. Add some first.`) : error;
      });
      const download = () => save(JSON.stringify({ ...page, hits: shown.map(({ hit }) => hit) }), "hits.json");
      const header = h("header", {}, count, button("JSON", "download", download), curlButton(index.searchRequest(options)));
      fill(results, header, warningNotices(page.warnings), list, more);
    });
  }

  function refresh() {
    if (query !== null) search();
  }

  function clear() {
    work.cancel();
    [query, page, shown] = [null, null, []];
    const examples = h("p", { class: "syntax" }, SYNTAX.map((text) => h("code", {}, text)));
    fill(results, h("div", { class: "empty" }, "Search finds words that the best transcript missed, too.", examples));
  }

  /** Draws one recording's hits again, as its audio has changed. */
  async function redraw(id) {
    for (const entry of shown.filter(({ hit }) => hit.recording === id)) entry.row.replaceWith((entry.row = await rowOf(entry)));
  }

  /** Takes away the hits of a recording that was deleted, or with no id all. */
  function forget(id) {
    if (id === undefined || !page) return clear();
    for (const { hit, row } of shown) if (hit.recording === id) row.remove();
    shown = shown.filter(({ hit }) => hit.recording !== id);
    showCount();
  }

  const submit = () => {
    query = box.value;
    search();
  };
  const line = h("div", { class: "query" }, icon("search"), box, submitButton("Search"));
  const choices = h("div", { class: "row" }, checkbox(LABELS.near, near), field(LABELS.min_confidence, floor));
  const element = h("section", { class: "card finder" }, form({ role: "search" }, submit, line, choices, filters.element), work.element, results);
  clear();
  return { element, refresh, clear, redraw, forget, learn: filters.learn };
}
