// The microphone: recorded in whichever format the browser writes, or as samples while they come.

const REASONS = {
  NotAllowedError: "The browser wasn't allowed to use the microphone. Allow it in the site's settings.",
  NotFoundError: "The browser found no microphone.",
};

async function openMicrophone() {
  if (!navigator.mediaDevices) throw new Error("Browsers allow the microphone only on localhost and over HTTPS.");
  const stream = await navigator.mediaDevices.getUserMedia({ audio: true }).catch((error) => {
    throw new Error(REASONS[error.name] ?? error.message);
  });
  return { stream, close: () => stream.getTracks().forEach((track) => track.stop()) };
}

/** Resolves, once recording has begun, to its `stop` function. `take` is then given the file. */
export async function record(take) {
  const { stream, close } = await openMicrophone();
  const recorder = new MediaRecorder(stream);
  recorder.ondataavailable = ({ data }) => {
    close();
    const stamp = new Date().toISOString().slice(0, 19).replace(/[T:]/g, "-");
    take(new File([data], `recording-${stamp}.${data.type.match(/\/(\w+)/)?.[1] ?? "webm"}`, { type: data.type }));
  };
  recorder.start();
  return () => recorder.stop();
}

/**
 * Gives `take(samples, rate)` each tenth of a second as 16-bit samples, and calls `onLost()` if the microphone goes.
 * Resolves to a `stop` function.
 */
export async function listen(take, onLost) {
  const context = new AudioContext(); // at the device's own rate, as Firefox allows no other
  await context.audioWorklet?.addModule(new URL("chunker.js", import.meta.url)); // first, or the first word would be lost
  const { stream, close } = await openMicrophone().catch((error) => {
    context.close();
    throw error;
  });
  const chunker = new AudioWorkletNode(context, "chunker", { numberOfOutputs: 0, channelCount: 1, channelCountMode: "explicit" });
  chunker.port.onmessage = ({ data }) => take(data, context.sampleRate);
  context.createMediaStreamSource(stream).connect(chunker);
  stream.getTracks()[0].onended = onLost;
  return () => {
    chunker.port.onmessage = null;
    close();
    context.close();
  };
}
