// A table. On a narrow screen each row becomes a block, with the headings beside their values.

/** @import { Content } from "./dom.js" */

import { el } from "./dom.js";

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} heading
 * @property {(row: Row) => Content} cell
 * @property {"number" | "nowrap"} [style]
 */

/**
 * @template Row
 * @param {Row[]} rows
 * @param {(row: Row) => string | number} keyOf
 * @param {Column<Row>[]} columns
 */
export function table(rows, keyOf, columns) {
  const headings = columns.map(({ heading, style }) => el("th", { scope: "col", class: style }, heading));
  const body = el("tbody");
  for (const row of rows) {
    const cells = columns.map(({ heading, cell, style }) =>
      el("td", { class: style, "data-heading": heading }, el("div", {}, cell(row))),
    );
    body.append(el("tr", { "data-key": keyOf(row) }, cells));
  }
  return el("table", {}, el("thead", {}, el("tr", {}, headings)), body);
}
