// The third view: adding recordings to an index, and finding what was said in them.

import { checkbox, field, notice } from "../common/controls.js";
import { fill, h } from "../common/dom.js";
import { Work } from "../common/work.js";
import { Index, indexNames } from "./index.js";
import { ModelChoice } from "./models.js";
import { queryPanel } from "./query.js";
import { recordingList } from "./recordings.js";
import { Source, kindOf } from "./source.js";

const [NAME, KEEPING] = ["wordlattice-index", "wordlattice-keeping"];
const FIRST_NAME = "recordings";

export function searchView() {
  const [adding, listing, model] = [new Work(), new Work(), new ModelChoice()];
  const known = h("datalist", { id: "indexes" });
  const name = h("input", { list: known.id, autocomplete: "off", spellcheck: "false", onchange: () => listing.run(open) });
  const lasting = h("input", { type: "checkbox", checked: localStorage.getItem(KEEPING) !== "false" });
  lasting.addEventListener("change", () => localStorage.setItem(KEEPING, lasting.checked));
  const notices = h("div", { class: "notices" });
  const waiting = [];
  let [index, added, batch] = [null, null, null];

  const finder = queryPanel(currentIndex, () => lasting.checked);
  const recordings = recordingList(listing, async (watching) => {
    finder.clear();
    await open(watching);
  });

  function currentIndex() {
    name.value = name.value.trim() || FIRST_NAME;
    if (index?.name !== name.value) [index, added] = [new Index(name.value), null];
    return index;
  }

  async function open(watching) {
    const names = await indexNames(watching);
    fill(known, names.map((value) => h("option", { value })));
    name.value ||= localStorage.getItem(NAME) ?? names[0] ?? "";
    if (index !== currentIndex()) finder.clear();
    localStorage.setItem(NAME, index.name);
    await recordings.show(index, added, watching);
  }

  async function addOne({ file, target }, { signal, report }) {
    const watching = { signal, report: (stage, share) => report(`${file.name}: ${stage}`, share) };
    const question = `The index already has a recording named "${file.name}". Replace it?`;
    if ((await target.recording(file.name, watching)) && !confirm(question)) return;
    const request = target.addRequest(file, model.fields(kindOf(file)));
    const { warnings } = await target.add(request, file, lasting.checked, watching);
    notices.append(...warnings.map(({ message }) => notice("warning", file.name, message)));
    if (target === index) added = request;
  }

  /** Files that come while others are being added join the queue, and one that fails doesn't stop the rest. */
  function add(files) {
    const busy = batch && !batch.aborted;
    if (!busy) waiting.length = 0;
    waiting.push(...files.map((file) => ({ file, target: currentIndex() })));
    if (busy) return;
    fill(notices);
    adding.run(async (watching) => {
      batch = watching.signal;
      while (waiting.length) {
        const next = waiting.shift();
        await addOne(next, watching).catch((error) => {
          if (!watching.signal.aborted) notices.append(notice("error", next.file.name, error.message));
        });
        await listing.run(open);
        watching.signal.throwIfAborted();
      }
      batch = null;
      finder.refresh();
    });
  }

  const source = new Source({ note: "Each is decoded, and its words are stored", multiple: true, work: adding, onFiles: add });
  const side = h(
    "section",
    { class: "card library", "aria-label": "The index" },
    h("div", { class: "pair" }, field("Index", name), model.element, known),
    source.element,
    checkbox("Keep the audio in this browser", lasting),
    adding.element,
    notices,
    listing.element,
    recordings.element,
  );
  return { content: h("div", { class: "columns" }, side, finder.element), source, model, enter: () => listing.run(open) };
}
