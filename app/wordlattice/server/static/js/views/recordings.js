// The recordings of an index, as a list.

import { button, iconButton, linkButton } from "../common/controls.js";
import { curlButton } from "../common/curl.js";
import { fill, h } from "../common/dom.js";
import { clock, counted } from "../common/format.js";

/** `onListed(recordings)` hears of those that are shown, and `onRemoved(id)` of one deleted, or with no id of all. */
export function recordingList(work, { attach, onListed, onRemoved }) {
  const [element, list] = [h("div", { class: "recordings" }), h("ul")];
  const [header, footer] = [h("header"), h("div")];
  let [index, added, listed] = [null, null, []];

  function remove(id, question) {
    if (!confirm(question)) return;
    work.run(async (watching) => {
      await index.remove(id, watching);
      onRemoved(id);
      await load(listed.length - 1, watching);
    });
  }

  async function row(recording) {
    const { id, duration, model, channels, metadata } = recording;
    const facts = [clock(duration), channels?.length > 1 && `${channels.length} channels`, typeof metadata.date === "string" && metadata.date, model];
    const audio = linkButton((await index.hasAudio(recording)) ? "Change audio" : "Attach audio", () => attach(index, recording, work));
    const bin = iconButton(`Delete ${id}`, "bin", () => remove(id, `Delete "${id}" from the index?`));
    return h("li", {}, h("bdi", { class: "id" }, id), h("span", { class: "note" }, facts.filter(Boolean).map((fact) => `${fact} · `), audio), bin);
  }

  /** Lists at least so many recordings, if there are, and stays scrolled to where it was. */
  async function load(least, watching) {
    const [info, recordings] = [await index.info(watching), []];
    let page = null;
    while (info && (!page || (page.next && recordings.length < least))) {
      page = (await index.recordings(page?.next, watching)) ?? { recordings: [] };
      recordings.push(...page.recordings);
    }
    const rows = await Promise.all(recordings.map(row));
    watching.signal.throwIfAborted();
    onListed((listed = recordings));
    if (!info) return fill(element, h("p", { class: "note" }, "This index is made when its first recording is added."));
    if (!list.isConnected) fill(element, header, list, footer);
    const { scrollTop } = list;
    fill(list, rows).scrollTop = scrollTop;
    const total = counted(info.recordings, "recording");
    fill(header, h("h2", {}, total, h("small", {}, clock(info.duration, 0))), added && curlButton(added));
    fill(
      footer,
      page.next && button("More recordings", null, () => work.run((watching) => load(listed.length + 1, watching))),
      linkButton("Delete the index", () => remove(undefined, `Delete the index "${index.name}" with its ${total}?`)),
    );
  }

  return {
    element,
    clear: () => (fill(element), (listed = [])),
    /** `request` is the one that added a recording last, if any. */
    show(shown, request, watching) {
      [index, added] = [shown, request];
      return load(listed.length, watching);
    },
    async redraw(id) {
      const place = listed.findIndex((recording) => recording.id === id);
      if (place >= 0) list.children[place].replaceWith(await row(listed[place]));
    },
  };
}
