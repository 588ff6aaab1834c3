// The search box of an index, and its results.

import { addressable, json } from "../common/api.js";
import { button, checkbox, chooseFiles, field, form, submitButton, warningNotices } from "../common/controls.js";
import { curlButton } from "../common/curl.js";
import { fill, h } from "../common/dom.js";
import { counted, percent } from "../common/format.js";
import { icon } from "../common/icons.js";
import { Work } from "../common/work.js";
import { save } from "../results/downloads.js";
import { hitRow } from "./hits.js";

const FLOORS = [0.01, 0.1, 0.5, 0.9];
const SYNTAX = ["room", '"large room"', "meet*", "meating~", "nine OR ten", "room NOT small"];

/** `currentIndex()` is the index to search, and `lasting()` whether attached audio outlives the tab. */
export function queryPanel(currentIndex, lasting) {
  const work = new Work();
  const box = h("input", { type: "search", required: true, placeholder: "Words that were said", "aria-label": "Query" });
  const near = h("input", { type: "checkbox", onchange: refresh });
  const floor = h("select", { onchange: refresh }, FLOORS.map((value) => h("option", { value }, percent(value))));
  const results = h("div", { class: "found" });
  let query = null;

  async function rows(index, hits, watching) {
    const ids = [...new Set(hits.map((hit) => hit.recording))];
    const abilities = await Promise.all(
      ids.map(async (id) => {
        const recording = addressable(id) ? await index.recording(id, watching) : null;
        const take = ([file]) => index.attach(recording, file, lasting()).then(refresh, (error) => work.fail(error));
        const open = (await index.hasAudio(recording)) && (() => index.player(recording));
        return { words: recording?.words ?? [], open, attach: recording && (() => chooseFiles(take)), work };
      }),
    );
    return hits.map((hit) => hitRow(hit, abilities[ids.indexOf(hit.recording)]));
  }

  function search() {
    work.run(async (watching) => {
      const index = currentIndex();
      const options = [["q", query], ["min_confidence", floor.value], ...(near.checked ? [["near", "true"]] : [])];
      const [list, count, hits] = [h("ol", { class: "hits" }), h("h2", { role: "status" }), []];
      let page = null;
      const turn = async (watching) => {
        const next = await json(index.searchRequest([...options, ...(page ? [["cursor", page.next]] : [])]), watching);
        const added = await rows(index, next.hits, watching);
        watching.signal.throwIfAborted();
        page = next;
        list.append(...added);
        hits.push(...page.hits);
        count.textContent = page.next ? `The first ${hits.length} hits` : counted(hits.length, "hit");
        more.hidden = !page.next;
      };
      const more = button("More hits", null, () => work.run(turn));
      await turn(watching).catch((error) => {
        if (!watching.signal.aborted) fill(results);
        throw error;
      });
      const download = button("JSON", "download", () => save(JSON.stringify({ ...page, hits }), "hits.json"));
      const header = h("header", {}, count, download, curlButton(index.searchRequest(options)));
      fill(results, header, warningNotices(page.warnings), list, more);
    });
  }

  function refresh() {
    if (query !== null) search();
  }

  function clear() {
    work.cancel();
    query = null;
    const examples = h("p", { class: "syntax" }, SYNTAX.map((text) => h("code", {}, text)));
    fill(results, h("div", { class: "empty" }, "Search finds words that the best transcript missed, too.", examples));
  }

  const submit = () => {
    query = box.value;
    search();
  };
  const line = h("div", { class: "query" }, icon("search"), box, submitButton("Search"));
  const filters = h("div", { class: "row" }, checkbox("Near spellings", near), field("Least confidence", floor));
  clear();
  return { element: h("section", { class: "card finder" }, form({ role: "search" }, submit, line, filters), work.element, results), refresh, clear };
}
