// JSON schemas, as short types and tables of fields.

import { h, prose } from "../common/dom.js";

const between = (parts, separator) => parts.flatMap((part, at) => (at ? [separator, part] : [part]));

export function typeOf(schema) {
  if (schema.$ref) {
    const name = schema.$ref.split("/").at(-1);
    return h("a", { href: `#schema-${name}` }, name);
  }
  const options = schema.anyOf ?? schema.oneOf;
  if (options) return between(options.map(typeOf), " | ");
  if (schema.enum || "const" in schema) return (schema.enum ?? [schema.const]).join(" | ");
  if (schema.contentMediaType || schema.format === "binary") return "file";
  if (schema.type === "array") return ["list of ", typeOf(schema.items ?? {})];
  return schema.type ?? "any";
}

function limitsOf(schema) {
  const signs = { minimum: "≥", exclusiveMinimum: ">", maximum: "≤", exclusiveMaximum: "<", maxLength: "length ≤" };
  const limits = Object.keys(signs).filter((name) => name in schema).map((name) => `${signs[name]} ${schema[name]}`);
  if (schema.default != null && typeof schema.default !== "object") limits.push(`default ${schema.default}`);
  return limits.join(", ");
}

/** Each row has a name, a schema, and perhaps a description and `required`. */
export const fieldTable = (rows) =>
  h(
    "dl",
    { class: "fields" },
    rows.map(({ name, schema, required, description = schema.description }) => [
      h("dt", {}, h("code", {}, name), required && h("small", { class: "required" }, required === true ? "required" : required)),
      h("dd", {}, h("p", { class: "type" }, typeOf(schema), h("small", {}, limitsOf(schema))), description && h("p", {}, prose(description))),
    ]),
  );

export function propertiesOf({ properties = {}, required = [], anyOf = [] }) {
  const alternatives = anyOf.flatMap((schema) => schema.required ?? []);
  const need = (name) => required.includes(name) || (alternatives.includes(name) && "one is required");
  return Object.entries(properties).map(([name, schema]) => ({ name, schema, required: need(name) }));
}

export const paragraphs = (text = "") => text.split("\n\n").filter(Boolean).map((part) => h("p", {}, prose(part)));

export const schemaCard = ([name, schema]) =>
  h(
    "details",
    { class: "card schema", id: `schema-${name}` },
    h("summary", {}, name),
    paragraphs(schema.description),
    schema.properties ? fieldTable(propertiesOf(schema)) : h("p", { class: "type" }, typeOf(schema)),
  );
