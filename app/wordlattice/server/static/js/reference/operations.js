// One route of the API reference.

import { address } from "../common/api.js";
import { KEY_FLAG } from "../common/curl.js";
import { h, prose } from "../common/dom.js";
import { apiKey } from "../common/key.js";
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
    const rows = schema.properties ? propertiesOf(schema) : [{ name: "(the body)", schema, required: true }];
    return { mediaType, rows: rows.filter(({ name }) => !options.has(name)) };
  });
}

/** An option that a body requires may be in the query instead, so OpenAPI can't call it required there. */
function parametersOf({ requestBody, parameters = [] }) {
  const needed = Object.values(requestBody?.content ?? {}).flatMap(({ schema }) => schema.required ?? []);
  const schemaOf = ({ schema, content }) => schema ?? Object.values(content)[0].schema;
  return parameters.map((item) => ({ ...item, schema: schemaOf(item), required: item.required || needed.includes(item.name) }));
}

/** The document's examples, for the address that this page came from, and with a key if it needed one. */
export function examplesOf({ "x-codeSamples": samples = [] }) {
  const root = address({ path: "" }).slice(0, -1);
  return samples.map(({ source }) => {
    const here = source.replace(/(http|ws):\/\/localhost:8000/g, (_, scheme) => root.replace(/^http/, scheme));
    return h("pre", { tabindex: 0 }, apiKey() ? here.replaceAll("curl ", `curl ${KEY_FLAG} `) : here);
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
  const { operationId, description, responses, messages = {} } = operation;
  return h(
    "section",
    { class: "card operation", id: operationId },
    h("h2", {}, routeName(operation)),
    paragraphs(description),
    examplesOf(operation),
    Object.entries(messages).map(([title, schema]) => titled(title, propertiesOf(schema))),
    bodiesOf(operation).map(({ mediaType, rows }) => titled(`Body as ${mediaType}`, rows)),
    Object.entries(PLACES).map(([place, title]) => titled(title, parametersOf(operation).filter((item) => item.in === place))),
    h("h3", {}, operation.method === "ws" ? "Close codes" : "Replies"),
    h("dl", { class: "fields" }, Object.entries(responses).map(reply)),
  );
}
