// Recording from the microphone, in whichever format the browser writes.

const REASONS = {
  NotAllowedError: "the browser wasn't allowed to use the microphone; allow it in the site's settings",
  NotFoundError: "the browser found no microphone",
};

/** Resolves, once recording has begun, to its `stop` function. `take` is then given the file. */
export async function record(take) {
  if (!navigator.mediaDevices) throw new Error("browsers record only on pages served over HTTPS or from localhost");
  const stream = await navigator.mediaDevices.getUserMedia({ audio: true }).catch((error) => {
    throw new Error(REASONS[error.name] ?? error.message);
  });
  const recorder = new MediaRecorder(stream);
  recorder.ondataavailable = ({ data }) => {
    for (const track of stream.getTracks()) track.stop();
    const stamp = new Date().toISOString().slice(0, 19).replace(/[T:]/g, "-");
    take(new File([data], `recording-${stamp}.${data.type.match(/\/(\w+)/)?.[1] ?? "webm"}`, { type: data.type }));
  };
  recorder.start();
  return () => recorder.stop();
}
