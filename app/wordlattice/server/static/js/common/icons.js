// Line icons on a grid of 24.

import { svg } from "./dom.js";

const PATHS = {
  play: "M8 5.5v13l11-6.5z",
  pause: "M7.5 5.5h2.5v13H7.5zM14 5.5h2.5v13H14z",
  stop: "M7 7h10v10H7z",
  upload: "M12 15V4M7.5 8.5 12 4l4.5 4.5M4 15v5h16v-5",
  download: "M12 4v11M7.5 10.5 12 15l4.5-4.5M4 15v5h16v-5",
  microphone: "M9 6a3 3 0 0 1 6 0v5a3 3 0 0 1-6 0zM5.5 11a6.5 6.5 0 0 0 13 0M12 17.5V21",
  wave: "M4 10v4M8 6v12M12 9v6M16 4v16M20 10v4",
  terminal: "m5 7 5 5-5 5M13 17h6",
  key: "M3 15a4.5 4.5 0 1 0 9 0 4.5 4.5 0 0 0-9 0M11 12l9-8M16.5 7.5l3 3",
  theme: "M12 3.5a8.5 8.5 0 1 0 8.5 10A6.5 6.5 0 0 1 12 3.5z",
  plus: "M12 5v14M5 12h14",
  minus: "M5 12h14",
  search: "M4 10.5a6.5 6.5 0 1 0 13 0 6.5 6.5 0 0 0-13 0M15.5 15.5 20 20",
  bin: "M4.5 7h15M9.5 7V4h5v3M6.5 7l1 13h9l1-13",
};

export const icon = (name) =>
  svg("svg", { class: `icon icon-${name}`, viewBox: "0 0 24 24", "aria-hidden": "true" }, svg("path", { d: PATHS[name] }));
