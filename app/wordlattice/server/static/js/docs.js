// The page at `/docs`: the API reference, drawn from the service's OpenAPI document.

import { send } from "./common/api.js";
import { button } from "./common/controls.js";
import { fill, h } from "./common/dom.js";
import { addHeader } from "./common/header.js";
import { Work } from "./work/work.js";
import { examplesOf, operationCard, routeName } from "./reference/operations.js";
import { paragraphs, schemaCard } from "./reference/schemas.js";
import { save } from "./results/downloads.js";

const work = new Work();
const reference = h("div", { class: "reference" });

function goToTarget() {
  const target = document.getElementById(location.hash.slice(1));
  if (target instanceof HTMLDetailsElement) target.open = true;
  target?.scrollIntoView();
}

async function load(watching) {
  const source = await (await send({ path: "openapi.json" }, watching)).text();
  const { info, paths, components, "x-websockets": sockets } = JSON.parse(source);
  const operations = Object.entries({ ...paths, ...sockets }).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, operation]) => ({ ...operation, method, path })),
  );
  const links = operations.map((operation) => h("a", { href: `#${operation.operationId}` }, routeName(operation)));
  const title = h("h2", {}, "The HTTP API", h("small", {}, `version ${info.version}`));
  const download = button("openapi.json", "download", () => save(source, "openapi.json"));
  fill(
    reference,
    h("header", {}, h("div", {}, title, paragraphs(info.summary), paragraphs(info.description), examplesOf(info)), download),
    h("nav", { "aria-label": "Routes" }, links, h("a", { href: "#schemas" }, "Schemas")),
    h(
      "div",
      { class: "entries" },
      operations.map(operationCard),
      h("h2", { id: "schemas" }, "Schemas"),
      Object.entries(components.schemas).sort(([a], [b]) => a.localeCompare(b)).map(schemaCard),
    ),
  );
  goToTarget();
}

addHeader()("docs");
fill(document.querySelector("main"), work.element, reference);
addEventListener("hashchange", goToTarget);
work.run(load);
