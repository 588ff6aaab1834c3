// One route of the API reference.

import { curlCommand } from "../common/curl.js";
import { h, prose } from "../common/dom.js";
import { fieldTable, paragraphs, propertiesOf, typeOf } from "./schemas.js";

const PLACES = { path: "In the path", query: "Options", header: "Headers" };

export const routeName = ({ method, path }) => [
  h("span", { class: `method ${method}` }, method.toUpperCase()),
  h("code", {}, path.split(/(?=\/)/).map((part) => [h("wbr"), part])),
];

const titled = (title, rows) => rows.length > 0 && [h("h3", {}, title), fieldTable(rows)];

/** The fields of each kind of body, less those that are listed as options. */
function bodiesOf({ requestBody, parameters = [] }) {
  const options = new Set(parameters.map(({ name }) => name));
  return Object.entries(requestBody?.content ?? {}).map(([mediaType, { schema }]) => {
    const rows = schema.properties ? propertiesOf(schema) : [{ name: "(the body)", schema }];
    return { mediaType, rows: rows.filter(({ name }) => !options.has(name)) };
  });
}

/** With a name in capitals wherever a value is needed. */
function example({ method, path, parameters = [], requestBody }) {
  const parts = propertiesOf(requestBody?.content["multipart/form-data"]?.schema ?? {});
  const valueOf = ({ name, schema }) => (typeOf(schema) === "file" ? new File([], "FILE") : name.toUpperCase());
  return curlCommand({
    method: method.toUpperCase(),
    path: path.slice(1).replace(/\{(\w+)\}/g, (_, name) => name.toUpperCase()),
    query: parameters.filter((item) => item.in === "query" && item.required).map(({ name }) => [name, name.toUpperCase()]),
    fields: parts.filter((part, at) => part.required || at === 0).map((part) => [part.name, valueOf(part)]),
  });
}

function reply([status, { description, content = {}, headers = {} }]) {
  const forms = Object.entries(content).map(([mediaType, { schema }]) => (schema?.$ref ? typeOf(schema) : h("span", {}, mediaType)));
  return [
    h("dt", {}, h("code", { class: `status-${status[0]}` }, status)),
    h(
      "dd",
      {},
      h("p", {}, prose(description)),
      h("p", { class: "type forms" }, forms),
      Object.entries(headers).map(([name, header]) => h("p", {}, h("code", {}, name), " ", prose(header.description))),
    ),
  ];
}

export function operationCard(operation) {
  const { operationId, description, parameters = [], responses } = operation;
  const withSchemas = parameters.map((item) => ({ ...item, schema: item.schema ?? Object.values(item.content)[0].schema }));
  return h(
    "section",
    { class: "card operation", id: operationId },
    h("h2", {}, routeName(operation)),
    paragraphs(description),
    h("pre", { tabindex: 0 }, example(operation)),
    bodiesOf(operation).map(({ mediaType, rows }) => titled(`Body as ${mediaType}`, rows)),
    Object.entries(PLACES).map(([place, title]) => titled(title, withSchemas.filter((item) => item.in === place))),
    h("h3", {}, "Replies"),
    h("dl", { class: "fields" }, Object.entries(responses).map(reply)),
  );
}
