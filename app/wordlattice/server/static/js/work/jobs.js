// Seeing a request through to its reply, whatever happens to the network or the service meanwhile.

import { Refusal, Unreachable, missing, pause, segment, send } from "../common/api.js";

const [FIRST_POLL_MS, POLL_MS, RETRY_MS, SILENCE_MS] = [50, 500, 1000, 20_000];
const MOST_FAILURES = 3;

const isPassing = (error) => error instanceof Unreachable || [502, 503, 504].includes(error.status);

/**
 * Sends a request, and again for as long as the service is away or starting. One that keeps failing while the service
 * is ready is itself the cause, as an upload past the limit is, and so is given up.
 */
export async function patiently(request, watching = {}, mostFailures = MOST_FAILURES) {
  for (let failures = 0; ; await pause(RETRY_MS)) {
    try {
      return await send(request, watching);
    } catch (error) {
      if (!isPassing(error)) throw error;
      const absence = await send({ path: "readyz" }, { timeout: SILENCE_MS }).then(() => null, (reason) => reason);
      failures = absence ? 0 : failures + 1;
      if (failures >= mostFailures) throw error;
      watching.report?.(absence?.status === 503 ? "The service is starting" : "Waiting for the service to come back");
    }
  }
}

const jobPath = (id) => `v1/jobs/${segment(id)}`;

/** Resolves to the job's reply, or to null if the service no longer has the job. */
async function follow(id, watching) {
  for (let wait = FIRST_POLL_MS; ; wait = Math.min(1.5 * wait, POLL_MS)) {
    const polled = await patiently({ path: jobPath(id) }, { ...watching, timeout: SILENCE_MS }, Infinity).catch(missing);
    const job = await polled?.json();
    if (!job) return null;
    if (job.status === "done") return patiently({ path: `${jobPath(id)}/result` }, watching, Infinity).catch(missing);
    if (job.status === "failed") throw new Refusal(job.error.status, job.error.detail);
    if (job.status === "cancelled") throw new Error("The job was cancelled from elsewhere.");
    watching.report(job.status === "queued" ? "Waiting for a worker" : "Working", job.progress || undefined);
    await pause(wait);
  }
}

export const cancelJob = (id) => patiently({ method: "DELETE", path: jobPath(id) }).catch(() => {});

/**
 * Resolves to the reply to a request. `task.job` is the id of the job that it has become, perhaps before a reload, and
 * `task.noteJob(id)` changes that. Only a job reports its progress, and goes on while the page is away.
 */
export async function carryOut(request, asJob, task, watching) {
  for (;;) {
    if (!task.job) {
      const headers = [...(request.headers ?? []), ...(asJob ? [["Prefer", "respond-async"]] : [])];
      const response = await patiently({ ...request, headers }, watching);
      if (response.status !== 202) return response;
      task.noteJob((await response.json()).id);
    }
    const response = await follow(task.job, watching);
    if (response) return response;
    task.noteJob(null);
  }
}
