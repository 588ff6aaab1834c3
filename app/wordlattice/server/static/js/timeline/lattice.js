// The lattice on a time axis, with its pruning slider.

import { card } from "../common/controls.js";
import { h, svg } from "../common/dom.js";
import { counted, ofChannel, percent, period } from "../common/format.js";
import { wordGraph } from "./graph.js";
import { placeSpans } from "./lanes.js";
import { Timeline } from "./timeline.js";

const [LANE, FIGURE] = [27, 13]; // pixels: a lane, and the figures under the best path
const FLOORS = [0, 0.0001, 0.0002, 0.0005, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1];
const USUAL_FLOOR = 0.001;
const FEW_RIVALS = 8; // so many are all shown at first

const thickness = (posterior) => 1 + 7 * Math.sqrt(posterior);
const level = (lane) => lane * LANE + (lane > 0 ? FIGURE : lane < 0 ? -4 : 0);

function drawLink({ from, to, posterior, best }, y) {
  const [x0, y0, x1, y1] = [from.right, y(from), to.left, y(to)];
  const pull = Math.max((x1 - x0) / 2, 10);
  const d = y0 === y1 ? `M${x0} ${y0}H${x1}` : `M${x0} ${y0}C${x0 + pull} ${y0} ${x1 - pull} ${y1} ${x1} ${y1}`;
  return svg("path", { class: best ? "link best" : "link", d, "stroke-width": 0.4 + 0.4 * thickness(posterior) });
}

function drawSpan({ span, left, right, figure, labelled }, y, onclick) {
  if (!span.word) return svg("circle", { class: "node", cx: left, cy: y, r: 4.5 });
  const [x, stroke, rival] = [(left + right) / 2, thickness(span.posterior), span.best === null];
  const beside = rival && svg("tspan", { class: "figure" }, ` ${figure}`);
  return svg(
    "g",
    { class: `arc playable ${rival ? "rival" : "best"}`, onclick },
    svg("title", {}, `${span.word}\nposterior ${percent(span.posterior)}\n${period(span)}`),
    svg("rect", { x: left - 4, y: y - 20, width: right - left + 8, height: LANE, rx: 6 }),
    svg("path", { d: `M${left} ${y}H${right}`, "stroke-width": stroke }),
    labelled && svg("text", { class: "label", x, y: y - 4 - stroke / 2 }, span.word, beside),
    labelled && !rival && figure && svg("text", { class: "figure", x, y: y + 11 + stroke / 2 }, figure),
  );
}

/** `choose(place)` is called for a click on a word of the best path. Returns the element and its timeline. */
export function latticeCard({ lattice, words, channel }, player, choose, onScroll) {
  const graph = wordGraph(lattice, words);
  graph.ends[1].start = graph.ends[1].end = Math.min(graph.ends[1].end, player.duration); // the last frame may run over
  const slider = h("input", { type: "range", min: 0, max: FLOORS.length - 1, "aria-label": "Prune below" });
  const [floorText, summary] = [h("output"), h("span", { class: "summary" })];
  slider.value = graph.spans.length - words.length > FEW_RIVALS ? FLOORS.indexOf(USUAL_FLOOR) : 0;

  function arrange(scale) {
    const floor = FLOORS[slider.value];
    const { places, links, crowded } = placeSpans(graph, floor, scale);
    const lanes = [...new Set([-1, ...places.map((place) => place.lane)])];
    const [top, bottom] = [Math.min(...lanes), Math.max(...lanes)];
    const y = ({ lane }) => level(lane) - level(top) + LANE;
    const play = ({ span }) => (span.best === null ? player.play(span.start - 0.05, span.end + 0.1) : choose(span.best));
    floorText.value = slider.ariaValueText = percent(floor);
    summary.textContent = `${(places.length - graph.ends.length).toLocaleString("en")} of ${counted(graph.spans.length, "word")}`;
    if (crowded) summary.append(` · no room for ${crowded.toLocaleString("en")}`);
    return {
      height: y({ lane: bottom }) + (bottom ? 16 : 30),
      draw: (left, right) => [
        links.filter(({ from, to }) => to.left >= left && from.right <= right).reverse().map((link) => drawLink(link, y)),
        places.filter((at) => at.right >= left && at.left <= right).map((at) => drawSpan(at, y(at), () => play(at))),
      ],
    };
  }

  const timeline = new Timeline("Lattice on a time axis", player, arrange, onScroll, channel);
  slider.addEventListener("input", () => timeline.refresh());
  const tools = [summary, h("label", { class: "pruning" }, "Prune below", slider, floorText), timeline.zoomControls];
  return { element: card(ofChannel("Lattice", channel), tools, timeline.element), timeline };
}
