// How a confidence is shown: the less sure a word, the warmer its ground.

import { h } from "../common/dom.js";

const SURE = 0.95;

/** From 0, for a word that needs no second look, to 1. */
export const doubt = (confidence) => (confidence >= SURE ? 0 : Number(Math.sqrt(1 - confidence).toFixed(3)));

export const legend = () =>
  h(
    "p",
    { class: "legend" },
    "Confidence",
    [1, 0.9, 0.6, 0.2].map((share) => h("span", { class: "shaded", style: { "--doubt": doubt(share) } }, `${100 * share}%`)),
  );
