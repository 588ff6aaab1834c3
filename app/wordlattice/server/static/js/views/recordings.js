// The recordings of an index, as a list.

import { button, iconButton } from "../common/controls.js";
import { curlButton } from "../common/curl.js";
import { fill, h } from "../common/dom.js";
import { clock, counted } from "../common/format.js";

/** `onChange()` is called when something has been deleted. */
export function recordingList(work, onChange) {
  const element = h("div", { class: "recordings" });

  function remove(index, id, question) {
    if (!confirm(question)) return;
    work.run(async (watching) => {
      await index.remove(id, watching);
      await onChange(watching);
    });
  }

  async function row(index, recording) {
    const { id, duration } = recording;
    const note = `${clock(duration)} · ${(await index.hasAudio(recording)) ? "audio at hand" : "no audio here"}`;
    const bin = iconButton(`Delete ${id}`, "bin", () => remove(index, id, `Delete "${id}" from the index?`));
    return h("li", {}, h("bdi", { class: "id" }, id), h("span", { class: "note" }, note), bin);
  }

  /** `added` is the request that added a recording last, if any. */
  async function show(index, added, watching) {
    const info = await index.info(watching);
    if (!info) return fill(element, h("p", { class: "note" }, "This index is made when its first recording is added."));
    const list = h("ul");
    let cursor = null;
    const turn = async (watching) => {
      const page = await index.recordings(cursor, watching);
      list.append(...(await Promise.all((page?.recordings ?? []).map((recording) => row(index, recording)))));
      cursor = page?.next;
      more.hidden = !cursor;
    };
    const more = button("More recordings", null, () => work.run(turn));
    await turn(watching);
    watching.signal.throwIfAborted();
    const question = `Delete the index "${index.name}" with its ${counted(info.recordings, "recording")}?`;
    const total = h("h2", {}, counted(info.recordings, "recording"), h("small", {}, clock(info.duration, 0)));
    const removal = button("Delete the index", null, () => remove(index, undefined, question), { class: "link" });
    fill(element, h("header", {}, total, added && curlButton(added)), list, more, removal);
  }

  return { element, show };
}
