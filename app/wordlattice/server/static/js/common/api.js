// Requests to the service. A request is {method, path, query, headers, fields}: the last three are lists of name and
// value. It is plain data, so that the same one can be sent, stored until after a reload, or written as a curl command.

import { apiKey, askForKey } from "./key.js";

const ROOT = new URL("../../../", import.meta.url);

/** The service's answer to a request that it won't carry out. */
export class Refusal extends Error {
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

export class Unreachable extends Error {
  message = "The service can't be reached, or it closed the connection. Check the network, and that the service runs.";
}

export function address({ path, query = [] }) {
  const url = new URL(path, ROOT);
  url.search = new URLSearchParams(query);
  return url.href;
}

/** Browsers resolve `.` and `..`, even escaped, and would reach another route. */
export const addressable = (name) => !/^\.{0,2}$/.test(name);

/** A name as one part of a path. */
export function segment(name) {
  if (!addressable(name)) throw new Error(`A browser can't address the name "${name}". Use the command line for it.`);
  return encodeURIComponent(name);
}

export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** XMLHttpRequest, as fetch doesn't tell how far an upload has come. */
function transfer(request, key, { signal, report, timeout = 0 }) {
  signal?.throwIfAborted();
  return new Promise((resolve, reject) => {
    const http = Object.assign(new XMLHttpRequest(), { responseType: "blob", timeout });
    const abort = () => http.abort();
    http.open(request.method ?? "GET", address(request));
    if (key) http.setRequestHeader("Authorization", `Bearer ${key}`);
    for (const [name, value] of request.headers ?? []) http.setRequestHeader(name, value);
    http.upload.onprogress = ({ loaded, total }) => report?.("Uploading", loaded / total);
    http.upload.onload = () => report?.("Working");
    http.onload = () => {
      const headers = { "Content-Type": http.getResponseHeader("Content-Type") ?? "" };
      resolve(new Response(http.response?.size ? http.response : null, { status: http.status, headers }));
    };
    http.onerror = http.ontimeout = () => reject(new Unreachable());
    http.onabort = () => reject(signal?.reason ?? new Unreachable());
    http.onloadend = () => signal?.removeEventListener("abort", abort);
    signal?.addEventListener("abort", abort);
    const body = request.fields && new FormData();
    for (const [name, value] of request.fields ?? []) body.append(name, value);
    http.send(body);
  });
}

/** Resolves to a `Response`. `watching` has a `signal` that cancels, and `report(stage, share)` to hear of progress. */
export async function send(request, watching = {}) {
  const key = apiKey();
  const response = await transfer(request, key, watching);
  if (response.ok) return response;
  if (response.status === 401 && (key !== apiKey() || (await askForKey(key ? "wrong" : "missing")))) return send(request, watching);
  const { detail = `The service answered with status ${response.status}.` } = await response.json().catch(() => ({}));
  throw new Refusal(response.status, detail);
}

export const json = async (request, watching) => (await send(request, watching)).json();

/** For `catch`: turns a 404 into null. */
export function missing(error) {
  if (error.status === 404) return null;
  throw error;
}
