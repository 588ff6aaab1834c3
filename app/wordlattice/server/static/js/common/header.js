// The bar at the top of both pages.

import { send } from "./api.js";
import { iconButton } from "./controls.js";
import { h } from "./dom.js";
import { askForKey } from "./key.js";

const THEME = "wordlattice-theme";
const LINKS = { decode: "Decode", live: "Live", align: "Align", search: "Search", docs: "API" };
const root = document.documentElement;

/** Going back to the system's theme follows the system again. */
function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const next = (root.dataset.theme || system) === "dark" ? "light" : "dark";
  localStorage.setItem(THEME, (root.dataset.theme = next === system ? "" : next));
}

/** The key is tried at once, so that a wrong one is called wrong while it is still at hand. */
async function enterKey() {
  if (await askForKey()) await send({ path: "v1/models" }).catch(() => {});
}

/** Returns a function that marks a link as the current one. */
export function addHeader() {
  root.dataset.theme = localStorage.getItem(THEME) ?? "";
  const links = Object.entries(LINKS).map(([name, text]) =>
    h("a", { href: name === "docs" ? name : `./#${name}`, "data-name": name }, text),
  );
  document.body.prepend(
    h(
      "header",
      { class: "top" },
      h("h1", {}, h("img", { src: "static/icon.svg", alt: "" }), "wordlattice"),
      h("nav", { "aria-label": "Views" }, links),
      iconButton("API key", "key", enterKey),
      iconButton("Switch between light and dark", "theme", switchTheme),
    ),
  );
  return (name) => {
    for (const link of links) link.ariaCurrent = link.dataset.name === name ? "page" : null;
    document.title = `${LINKS[name]} · wordlattice`;
  };
}
