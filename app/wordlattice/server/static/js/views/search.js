// The view of an index: adding recordings to it, and finding what was said in them.

import { checkbox, chooseFiles, field } from "../common/controls.js";
import { fill, h } from "../common/dom.js";
import { Work } from "../work/work.js";
import { addingPanel } from "./adding.js";
import { Index, indexNames } from "./index.js";
import { ModelChoice } from "./models.js";
import { queryPanel } from "./query.js";
import { recordingList } from "./recordings.js";

const [NAME, KEEPING] = ["wordlattice-index", "wordlattice-keeping"];
const FIRST_NAME = "recordings";

export function searchView() {
  const [listing, model] = [new Work(), new ModelChoice()];
  const known = h("datalist", { id: "indexes" });
  const name = h("input", { list: known.id, autocomplete: "off", spellcheck: "false", onchange: () => listing.run(open) });
  const keeping = h("input", { type: "checkbox", checked: localStorage.getItem(KEEPING) !== "false" });
  keeping.addEventListener("change", () => localStorage.setItem(KEEPING, keeping.checked));
  const lasting = () => keeping.checked;
  let [index, shown, added] = [null, null, null]; // `shown` is the index that the two lists are of

  const finder = queryPanel(currentIndex, attach);
  const recordings = recordingList(listing, { attach, onListed: finder.learn, onRemoved: finder.forget });
  const adding = addingPanel({ currentIndex, model, lasting, onAdded, onEnd: finder.refresh });

  function currentIndex() {
    name.value = name.value.trim() || FIRST_NAME;
    if (index?.name !== name.value) [index, added] = [new Index(name.value), null];
    return index;
  }

  async function open(watching) {
    const names = await indexNames(watching);
    fill(known, names.map((value) => h("option", { value })));
    name.value ||= localStorage.getItem(NAME) ?? names[0] ?? "";
    if (shown !== null && shown !== name.value.trim()) [finder, recordings].forEach((list) => list.clear());
    shown = currentIndex().name;
    localStorage.setItem(NAME, shown);
    await recordings.show(index, added, watching);
  }

  function onAdded(indexName, request) {
    if (indexName === index?.name) added = request;
    return listing.run(open);
  }

  /** Only that recording's rows change, so the user keeps their place in both lists. `work` shows what goes wrong. */
  function attach(owner, recording, work) {
    const take = async (file) => {
      await owner.attach(recording, file, lasting());
      await Promise.all([finder, recordings].map((list) => list.redraw(recording.id)));
    };
    chooseFiles(([file]) => work.run(() => take(file)));
  }

  const side = h(
    "section",
    { class: "card library", "aria-label": "The index" },
    h("div", { class: "pair" }, field("Index", name), model.element, known),
    adding.source.element,
    adding.settings,
    checkbox("Keep the audio in this browser", keeping),
    adding.progress,
    listing.element,
    recordings.element,
  );
  const content = h("div", { class: "columns" }, side, finder.element);
  return { content, source: adding.source, model, enter: () => listing.run(open), resume: adding.resume };
}
