// The view of live captions: the microphone's words as they are said.

import { listen } from "../audio/microphone.js";
import { silence } from "../audio/player.js";
import { form, notice, submitButton } from "../common/controls.js";
import { fill, h, setStyle } from "../common/dom.js";
import { clock } from "../common/format.js";
import { icon } from "../common/icons.js";
import { warningNotices } from "../common/messages.js";
import { captionsCard } from "../results/captions.js";
import { patiently } from "../work/jobs.js";
import { LiveStream } from "../work/stream.js";
import { Work } from "../work/work.js";
import { ModelChoice } from "./models.js";
import { guideChoice, valuesOf } from "./options.js";

const AWAY = ["Waiting for the service.", "Keep talking: what you say is kept, and captioned when it is back."];

/** A request's fields as the config of a stream. */
function configOf(fields) {
  const [[model], [grammar]] = [valuesOf(fields, "model"), valuesOf(fields, "grammar")];
  return { model, grammar, hints: valuesOf(fields, "hints"), phrase_list: valuesOf(fields, "phrases") };
}

export function liveView() {
  const [away, notices] = [h("div", { class: "notices" }), h("div", { class: "notices" })];
  const [work, model, captions] = [new Work(), new ModelChoice({ needed: "audio" }), captionsCard(notices)];
  const guide = guideChoice({ phrases: "Recognise only these words and phrases, one a line" });
  const [toggle, level, elapsed] = [submitButton(), h("span", { class: "meter level" }), h("small")];
  const choices = h("fieldset", { class: "options" }, h("div", { class: "row" }, guide.tabs, model.element), guide.box, model.note);
  let stop = null;

  function showState(listening) {
    fill(toggle, icon(listening ? "stop" : "microphone"), listening ? "Stop" : "Start");
    choices.disabled = listening;
    setStyle(level, { "--share": 0 });
    fill(away);
  }

  async function start(watching) {
    await patiently({ path: "v1/models" }, watching); // a refused WebSocket wouldn't tell that a key is needed
    silence();
    fill(notices);
    const stream = new LiveStream(configOf([...model.fields({}), ...guide.fields()]), {
      partial: captions.partial,
      final(text, start, warnings) {
        captions.final(text, start);
        if (text || warnings.length) fill(notices, warningNotices(warnings));
      },
      away: (isAway) => fill(away, isAway && notice("warning", ...AWAY)),
      end(error) {
        if (stop === finish) finish();
        if (error) work.fail(error);
      },
    });
    const take = (samples, rate) => {
      stream.add(samples, rate);
      elapsed.textContent = clock(Math.floor(stream.seconds), 0);
      setStyle(level, { "--share": Math.sqrt(samples.reduce((most, sample) => Math.max(most, sample), 0) / 32767) });
    };
    const stopListening = await listen(take, () => (finish(), work.fail(new Error("The microphone was disconnected."))));
    function finish() {
      stop = null;
      stopListening();
      showState(false);
      stream.end();
    }
    if (watching.signal.aborted) return stopListening();
    stop = finish;
    showState(true);
  }

  addEventListener("beforeunload", (event) => stop && event.preventDefault());
  showState(false);
  const microphone = h("div", { class: "source live" }, toggle, level, elapsed);
  const request = form({ class: "card request" }, () => (stop ? stop() : work.run(start)), microphone, choices);
  return { content: [request, work.element, away, captions.element], model };
}
