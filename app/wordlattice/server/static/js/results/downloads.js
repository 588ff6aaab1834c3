// Saving a result. The service writes every format, so any but the JSON in hand means sending the request again.

import { send } from "../common/api.js";
import { button } from "../common/controls.js";
import { h } from "../common/dom.js";
import { icon } from "../common/icons.js";

/** Each format's name and file ending. */
export const TRANSCRIPT_FORMATS = {
  json: ["JSON", "json"],
  text: ["Text", "txt"],
  srt: ["SubRip subtitles", "srt"],
  vtt: ["WebVTT subtitles", "vtt"],
  ctm: ["CTM", "ctm"],
  textgrid: ["Praat TextGrid", "TextGrid"],
};
export const LATTICE_FORMATS = {
  kaldi: ["Kaldi lattice, text", "lat.txt"],
  kaldi_binary: ["Kaldi lattice, binary", "lat"],
  kaldi_words: ["Kaldi word table", "words.txt"],
  slf: ["HTK lattice", "slf"],
  dot: ["Graphviz lattice", "dot"],
  svg: ["Lattice drawing", "svg"],
};

export function save(content, name) {
  const href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export function downloadMenu(formats, { request, reply, file, asJob }, work) {
  const stem = file.name.replace(/\.[^.]*$/, "");
  const download = (format, ending) => {
    menu.open = false;
    opener.focus();
    work.run(async (watching) => {
      const again = { ...request, fields: [...request.fields, ["format", format]] };
      save(format === "json" ? JSON.stringify(reply) : await send(again, { ...watching, asJob }), `${stem}.${ending}`);
    });
  };
  const items = Object.entries(formats).map(([format, [name, ending]]) =>
    button([name, h("small", {}, `.${ending}`)], null, () => download(format, ending), { "data-format": format }),
  );
  const opener = h("summary", { class: "button" }, icon("download"), "Download");
  const closing = {
    onfocusout: ({ relatedTarget }) => (menu.open &&= menu.contains(relatedTarget)),
    onkeydown: ({ key }) => key === "Escape" && ((menu.open = false), opener.focus()),
  };
  // The list takes focus itself, for browsers in which a click on a button doesn't.
  const menu = h("details", { class: "menu", ...closing }, opener, h("div", { tabindex: -1 }, items));
  return menu;
}
