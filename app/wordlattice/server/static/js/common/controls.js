// The small parts that every view is made of.

import { h, prose } from "./dom.js";
import { icon } from "./icons.js";

export const button = (text, symbol, onclick, attributes = {}) =>
  h("button", { type: "button", class: "button", onclick, ...attributes }, symbol && icon(symbol), text);

export const iconButton = (label, symbol, onclick, kind = "quiet") =>
  button(null, symbol, onclick, { class: `button square ${kind}`, "aria-label": label, title: label });

export const linkButton = (text, onclick) => button(text, null, onclick, { class: "link" });

export const submitButton = (text) => h("button", { class: "button primary" }, text);

/** A control under its label. */
export function field(label, control) {
  control.setAttribute("aria-label", label);
  return h("label", { class: "field" }, h("span", {}, label), control);
}

/** `choices` are pairs of a value and its text. */
export const optionsOf = (choices) => choices.map(([value, text]) => h("option", { value }, text));

export const checkbox = (label, input) => h("label", { class: "checkbox" }, input, label);

export const card = (title, tools, ...content) =>
  h("section", { class: "card", "aria-label": title }, h("header", {}, h("h2", {}, title), tools), content);

/** `kind` is "warning" or "error". */
export const notice = (kind, title, message) =>
  h("p", { class: `notice ${kind}`, role: kind === "error" && "alert" }, h("strong", {}, title), " ", prose(message));

export const meter = (share) => h("span", { class: "meter", style: { "--share": share }, "aria-hidden": "true" });

export function form(attributes, submit, ...content) {
  const onsubmit = (event) => {
    event.preventDefault();
    submit();
  };
  return h("form", { ...attributes, onsubmit }, content);
}

/** Opens a dialog, which leaves the page when it closes. */
export function openDialog(title, ...content) {
  const dialog = h("dialog", { "aria-label": title, onclose: () => dialog.remove() }, h("h2", {}, title), content);
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/** Opens the browser's file chooser. */
export function chooseFiles(take, multiple = false) {
  const input = h("input", { type: "file", multiple, onchange: () => input.files.length && take([...input.files]) });
  input.click();
}
