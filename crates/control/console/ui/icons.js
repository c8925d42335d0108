// Line drawings on a grid of 24 by 24.

import { svg } from "./dom.js";

const CIRCLE = "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18";
const PATHS = {
  gate: "M7 18v-8M4.5 18h5M7 12l12-5",
  traffic: "M5 20v-7M10 20V5M15 20v-10M20 20v-5",
  clients: "M9 4.5a3.5 3.5 0 1 0 0 7 3.5 3.5 0 0 0 0-7M3 20c0-7 12-7 12 0M16 5c4 1 4 5 0 6M18 15c2 1 3 2.5 3 5",
  rules: "M4 7h8M16 7h4M4 17h4M12 17h8M14 5a2 2 0 1 0 0 4 2 2 0 0 0 0-4M10 15a2 2 0 1 0 0 4 2 2 0 0 0 0-4",
  system: "M4 4.5h16v6H4zM4 13.5h16v6H4zM7.5 7.5h.5M7.5 16.5h.5",
  signOut: "M10 5H5v14h5M10 12h10M16 8l4 4-4 4",
  close: "M6 6l12 12M18 6 6 18",
  block: `${CIRCLE}M5.7 5.7l12.6 12.6`,
  good: `${CIRCLE}M8 12.5l3 3 5-6`,
  neutral: `${CIRCLE}M12 11v5M12 8v.1`,
  warn: "M12 4 2.5 20h19zM12 10v4.5M12 17.2v.1",
  bad: `${CIRCLE}M12 7.5v5.5M12 16.2v.1`,
};

/** @typedef {keyof typeof PATHS} IconName */

/** @param {IconName} name */
export function icon(name) {
  return svg("svg", { class: "icon", viewBox: "0 0 24 24", "aria-hidden": "true" }, svg("path", { d: PATHS[name] }));
}
