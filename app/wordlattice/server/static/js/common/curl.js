// A request as a curl command for a POSIX shell.

import { address } from "./api.js";
import { button, openDialog } from "./controls.js";
import { h } from "./dom.js";
import { apiKey } from "./key.js";

const quoted = (text) => (/^[\w@%+=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`);

/** After -F, curl has a syntax of its own, in which text could name a file and a file's name could add options. */
function part([name, value]) {
  if (value instanceof File) {
    const plain = /^\w[\w.-]*$/.test(value.name);
    return `-F ${quoted(`${name}=@${plain ? value.name : `"./${value.name.replace(/["\\]/g, "\\$&")}"`}`)}`;
  }
  return `${/^\w[\w.,-]*$/.test(value) ? "-F" : "--form-string"} ${quoted(`${name}=${value}`)}`;
}

export const KEY_FLAG = '-H "Authorization: Bearer $WORDLATTICE_KEY"';

function curlCommand(request) {
  const { method = "GET", headers = [], fields = [] } = request;
  const implied = fields.length ? "POST" : "GET";
  return [
    `curl ${method === implied ? "" : `-X ${method} `}${quoted(address(request))}`,
    ...(apiKey() ? [KEY_FLAG] : []),
    ...headers.map(([name, value]) => `-H ${quoted(`${name}: ${value}`)}`),
    ...fields.map(part),
  ].join(" \\\n  ");
}

function showCurl(request) {
  const command = h("pre", { tabindex: 0 }, curlCommand(request));
  const copy = async ({ currentTarget }) => {
    getSelection().selectAllChildren(command);
    // There is no navigator.clipboard on a page that another machine serves without TLS.
    await (navigator.clipboard?.writeText(command.textContent) ?? document.execCommand("copy"));
    currentTarget.textContent = "Copied";
  };
  const actions = [
    button("Close", null, () => dialog.close()),
    button("Copy", null, copy, { class: "button primary", autofocus: true }),
  ];
  const dialog = openDialog("The same request with curl", command, h("div", { class: "actions" }, actions));
}

export const curlButton = (request) => button("curl", "terminal", () => showCurl(request));
