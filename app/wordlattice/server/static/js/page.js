// The page at `/`: its views, of which the address picks one.

import { silence } from "./audio/player.js";
import { fill, h } from "./common/dom.js";
import { addHeader } from "./common/header.js";
import { alignView } from "./views/align.js";
import { decodeView } from "./views/decode.js";
import { kindOf, textOf } from "./views/kinds.js";
import { liveView } from "./views/live.js";
import { loadModels } from "./views/models.js";
import { searchView } from "./views/search.js";
import { Work } from "./work/work.js";

const views = { decode: decodeView(), live: liveView(), align: alignView(), search: searchView() };
const panels = Object.entries(views).map(([name, { content }]) => h("div", { class: "view", "data-view": name }, content));
const [starting, dropping, trouble] = [new Work(), new Work(), h("div", { class: "notices" })];
const markCurrent = addHeader();
let [current, ready] = [null, false];

function show() {
  const name = Object.keys(views).find((name) => location.hash === `#${name}`) ?? "decode";
  silence();
  dropping.cancel();
  for (const panel of panels) panel.hidden = panel.dataset.view !== name;
  markCurrent(name);
  current = views[name];
  if (ready) current.enter?.();
}

async function start(watching) {
  const { models, notices } = await loadModels(watching);
  fill(trouble, notices);
  for (const { model } of Object.values(views)) model.show(models);
  ready = true;
  current.enter?.();
  await Promise.all(Object.values(views).map((view) => view.resume?.()));
}

/** A text that is dropped on a text box goes into it. Any other file is the view's input, wherever it is dropped. */
async function take(files, target) {
  const [file] = files;
  const isForBox = target instanceof HTMLTextAreaElement && files.length === 1 && (await kindOf(file)).input !== "audio";
  if (isForBox) target.value = await textOf(file);
  else if (current.source) current.source.take(files);
  else throw new Error("This view listens to the microphone. Drop a file on Decode instead.");
}

function dragged(event) {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  document.body.classList.toggle("dragging", event.type === "dragover");
  const files = [...event.dataTransfer.files];
  if (event.type === "drop" && files.length) dropping.run(() => take(files, event.target));
}

fill(document.querySelector("main"), starting.element, dropping.element, trouble, panels);
addEventListener("hashchange", show);
for (const type of ["dragover", "dragleave", "drop"]) addEventListener(type, dragged);
show();
starting.run(start);
