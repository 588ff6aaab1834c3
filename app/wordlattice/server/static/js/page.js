// The page at `/`: its three views, of which the address picks one.

import { silence } from "./audio/player.js";
import { fill, h } from "./common/dom.js";
import { addHeader } from "./common/header.js";
import { Work } from "./common/work.js";
import { alignView } from "./views/align.js";
import { decodeView } from "./views/decode.js";
import { loadModels } from "./views/models.js";
import { searchView } from "./views/search.js";

const views = { decode: decodeView(), align: alignView(), search: searchView() };
const panels = Object.entries(views).map(([name, { content }]) => h("div", { class: "view", "data-view": name }, content));
const starting = new Work();
const markCurrent = addHeader(start);
let [current, ready] = [null, false];

function show() {
  const name = Object.keys(views).find((name) => location.hash === `#${name}`) ?? "decode";
  silence();
  for (const panel of panels) panel.hidden = panel.dataset.view !== name;
  markCurrent(name);
  current = views[name];
  if (ready) current.enter?.();
}

function start() {
  starting.run(async (watching) => {
    if (!ready) {
      const models = await loadModels(watching);
      for (const { model } of Object.values(views)) model.show(models);
    }
    ready = true;
    current.enter?.();
  });
}

/** A file may be dropped anywhere. */
function dragged(event) {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  document.body.classList.toggle("dragging", event.type === "dragover");
  if (event.type === "drop" && event.dataTransfer.files.length) current.source.take([...event.dataTransfer.files]);
}

fill(document.querySelector("main"), starting.element, panels);
addEventListener("hashchange", show);
for (const type of ["dragover", "dragleave", "drop"]) addEventListener(type, dragged);
show();
start();
