// Adding files to an index, as a batch in which one that fails doesn't stop the rest.

import { field } from "../common/controls.js";
import { fill, h } from "../common/dom.js";
import { errorNotice, warningNotices } from "../common/messages.js";
import { carryOut } from "../work/jobs.js";
import { Queue } from "../work/queue.js";
import { Index } from "./index.js";
import { Options, checkWords, folded, lines } from "./options.js";
import { Source, notAnInput } from "./source.js";

/** The day on which a file was last changed, here, as in ISO 8601. */
function dayOf({ lastModified }) {
  return new Date(lastModified - 60_000 * new Date(lastModified).getTimezoneOffset()).toISOString().slice(0, 10);
}

/** Lines of `name: value`. A value is a number only if that loses nothing, as it would of 007. */
function metadataOf(text) {
  const entry = (line) => {
    const [, name, value] = line.match(/^([^:]*[^:\s])\s*:\s*(.*)$/) ?? [];
    if (!name) throw new Error(`Each line of “Metadata” is a name, a colon and a value, and "${line}" isn't.`);
    return [name, Number.isFinite(Number(value)) && String(Number(value)) === value ? Number(value) : value];
  };
  return Object.fromEntries(lines(text).map(entry));
}

/** Resolves to the stored recording, or to null if its name is taken and the user would keep the old one. */
async function put(request, name, task, watching) {
  const send = async (headers) => (await carryOut({ ...request, headers }, true, task, watching)).json();
  try {
    return await send(request.headers);
  } catch (error) {
    if (error.status !== 412) throw error;
    task.noteJob(null);
    return confirm(`The index has a recording named "${name}" already, or one is being added. Replace it?`) ? send([]) : null;
  }
}

/** `onAdded(indexName, request)` is awaited after each file, and `onEnd()` follows the last. */
export function addingPanel({ currentIndex, model, lasting, onAdded, onEnd }) {
  const notices = h("div", { class: "notices" });
  const queue = new Queue("search", perform, { onError: (error, name) => notices.append(errorNotice(error, name)), onEnd });
  const source = new Source({ note: "Each is decoded, and its words are stored", multiple: true, onFiles });
  const options = new Options(["channel", "language"]);
  const date = h("input", { type: "date", title: "If it is empty, each file's own date is taken" });
  const metadata = h("textarea", { rows: 2, placeholder: "agent: Ana\nteam: sales", spellcheck: "false" });

  /** A word table among the files is that of the Kaldi lattices among them. */
  function onFiles(chosen) {
    const [index, shared] = [currentIndex(), metadataOf(metadata.value)];
    const table = chosen.some(({ kind }) => kind.isNumbered) && chosen.find(({ kind }) => kind.isTable);
    if (!queue.work.element.hasChildNodes()) fill(notices);
    for (const input of chosen.filter((input) => input !== table)) {
      const { file, kind } = input;
      const fields = [...model.fields(kind), ...options.fields(kind), ...(table && kind.isNumbered ? [["symbols", table.file]] : [])];
      fields.push(["metadata", JSON.stringify({ date: date.value || dayOf(file), ...shared })]);
      try {
        if (!kind.input) throw notAnInput(input, "It");
        checkWords(kind, fields);
        queue.add({ file, kind, indexName: index.name, request: index.addRequest(input, fields) });
      } catch (error) {
        notices.append(errorNotice(error, file.name));
      }
    }
  }

  async function perform(content, task, watching) {
    const { file, indexName, request } = content;
    const recording = await put(request, file.name, task, watching);
    if (!recording) return;
    notices.append(...warningNotices(recording.warnings, file.name));
    if (recording.stored !== false) await new Index(indexName).keep(recording, content, lasting());
    await onAdded(indexName, request);
  }

  const settings = folded("Channels, date and metadata", options.element, field("Date", date), field("Metadata", metadata));
  return { source, settings, progress: [queue.work.element, notices], resume: () => queue.resume() };
}
