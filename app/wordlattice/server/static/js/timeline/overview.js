// The whole recording at a glance: its waveform, a mark under each doubtful word, and the playhead.

import { iconButton } from "../common/controls.js";
import { fill, h, onWidth, setStyle, svg } from "../common/dom.js";
import { clock } from "../common/format.js";
import { icon } from "../common/icons.js";
import { doubt } from "../results/shading.js";
import { waveform } from "./waveform.js";

const HEIGHT = 64;
const JUMPS = { ArrowLeft: -1, ArrowRight: 1, PageDown: -10, PageUp: 10, Home: -Infinity, End: Infinity };

/** `marks` have a start, an end and a confidence. Returns the element, and `showWindow(start, end)`. */
export function overview(player, marks) {
  const { duration } = player;
  const picture = svg("svg", { height: HEIGHT, width: "100%", "aria-hidden": "true" });
  const frame = h("div", { class: "window", hidden: true });
  const seek = ({ clientX }) => player.seek(((clientX - strip.getBoundingClientRect().left) / strip.clientWidth) * duration);
  const onkeydown = (event) => {
    if (event.key === " ") player.toggle();
    else if (event.key in JUMPS) player.seek(player.time + JUMPS[event.key]);
    else return;
    event.preventDefault();
  };
  const slider = { role: "slider", tabindex: 0, "aria-label": "Position", "aria-valuemax": duration, onkeydown };
  const pointing = { onpointerdown: seek, onpointermove: (event) => event.buttons && !player.playing && seek(event) };
  const strip = h("div", { class: "strip", ...slider, ...pointing }, frame, picture, h("div", { class: "playhead" }));

  onWidth(strip, (width) => {
    const scale = width / duration;
    const mark = ({ start, end, confidence }) => {
      const place = { x: start * scale, width: Math.max((end - start) * scale, 2), y: HEIGHT - 5, height: 4, rx: 2 };
      return doubt(confidence) > 0 && svg("rect", { class: "mark", ...place, style: { "--doubt": doubt(confidence) } });
    };
    fill(picture, waveform(player.sound, { left: 0, right: width, scale, top: 2, height: HEIGHT - 10, step: 3 }), marks.map(mark));
  });

  const toggle = iconButton("Play", "play", () => player.toggle(), "primary round");
  const now = h("output", { "aria-live": "off" });
  toggle.disabled = !player.sound;
  const update = () => {
    const label = player.playing ? "Pause" : "Play";
    if (toggle.title !== label) fill(toggle, icon(label.toLowerCase())).title = toggle.ariaLabel = label;
    setStyle(strip, { "--at": player.time / duration });
    strip.ariaValueNow = player.time.toFixed(2);
    strip.ariaValueText = now.value = clock(player.time);
  };
  player.watch(update);
  update();

  return {
    element: h("div", { class: "overview" }, toggle, strip, h("div", { class: "times" }, now, clock(duration))),
    showWindow(start, end) {
      frame.hidden = end - start > 0.98 * duration;
      setStyle(frame, { "--start": start / duration, "--length": (end - start) / duration });
    },
  };
}
