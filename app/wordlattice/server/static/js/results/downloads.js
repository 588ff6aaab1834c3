// Saving a result. The service writes every format, and sends them all with its one reply.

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

const FORMATS = { ...TRANSCRIPT_FORMATS, ...LATTICE_FORMATS };

/** `files` is the reply, as a `FormData` with a file for each format. They are named after `input`. */
export function downloadMenu(files, input) {
  const stem = input.name.replace(/(\.lat)?\.[^.]*$/, "");
  const download = (format, ending) => {
    menu.open = false;
    opener.focus();
    save(files.get(format), `${stem}.${ending}`);
  };
  const items = [...files.keys()].map((format) => {
    const [name, ending] = FORMATS[format];
    return button([name, h("small", {}, `.${ending}`)], null, () => download(format, ending), { "data-format": format });
  });
  const opener = h("summary", { class: "button" }, icon("download"), "Download");
  const closing = {
    onfocusout: ({ relatedTarget }) => (menu.open &&= menu.contains(relatedTarget)),
    onkeydown: ({ key }) => key === "Escape" && ((menu.open = false), opener.focus()),
  };
  // The list takes focus itself, for browsers in which a click on a button doesn't.
  const menu = h("details", { class: "menu", ...closing }, opener, h("div", { tabindex: -1 }, items));
  return menu;
}
