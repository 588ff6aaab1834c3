// Requests to the service. A request is {method, path, query, fields}: the last two are lists of name and value.
// It is plain data, so that the same one can be sent, sent again in another format, or written as a curl command.

import { apiKey, askForKey } from "./key.js";

const ROOT = new URL("../../../", import.meta.url);
const POLL_MS = 300;

export class Refusal extends Error {
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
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
  if (!addressable(name)) throw new Error(`a browser can't address the name "${name}"`);
  return encodeURIComponent(name);
}

export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** XMLHttpRequest, as fetch doesn't tell how far an upload has come. */
function transfer(request, { signal, report, asJob }) {
  signal?.throwIfAborted();
  return new Promise((resolve, reject) => {
    const http = new XMLHttpRequest();
    http.open(request.method ?? "GET", address(request));
    http.responseType = "blob";
    if (apiKey()) http.setRequestHeader("Authorization", `Bearer ${apiKey()}`);
    if (asJob) http.setRequestHeader("Prefer", "respond-async");
    http.upload.onprogress = ({ loaded, total }) => report?.("Uploading", loaded / total);
    http.upload.onload = () => report?.("Working");
    http.onload = () => resolve(http);
    http.onerror = () => reject(new Error("the service can't be reached, or it closed the connection"));
    http.onabort = () => reject(signal.reason);
    signal?.addEventListener("abort", () => http.abort());
    const body = request.fields && new FormData();
    for (const [name, value] of request.fields ?? []) body.append(name, value);
    http.send(body);
  });
}

const parsed = async (blob) => JSON.parse(await blob.text());

async function follow(id, { signal, report }) {
  const path = `v1/jobs/${segment(id)}`;
  for (;;) {
    if (signal?.aborted) await send({ method: "DELETE", path });
    signal?.throwIfAborted();
    const job = await json({ path });
    if (job.status === "done") return send({ path: `${path}/result` }, { signal });
    if (job.status === "failed") throw new Refusal(job.error.status, job.error.detail);
    if (job.status === "cancelled") throw new Error("the job was cancelled");
    report?.(job.status === "queued" ? "Waiting for a worker" : "Working", job.progress || undefined);
    await pause(POLL_MS);
  }
}

/** Resolves to the reply's body. `report(stage, share)` hears of progress, which a job has most of. */
export async function send(request, watching = {}) {
  const { status, statusText, response } = await transfer(request, watching);
  if (status === 202) return follow((await parsed(response)).id, watching);
  if (status < 300) return response;
  const { detail = `${status} ${statusText}` } = await parsed(response).catch(() => ({}));
  if (status === 401 && (await askForKey(detail))) return send(request, watching);
  throw new Refusal(status, detail);
}

export const json = async (request, watching) => parsed(await send(request, watching));

/** For `catch`: turns a 404 into null. */
export function missing(error) {
  if (error.status === 404) return null;
  throw error;
}
