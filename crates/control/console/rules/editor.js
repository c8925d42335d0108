// A textarea with line numbers and colors. Those are drawn behind it for the lines in view, so a file may be large.

import { el } from "../ui/dom.js";
import { textArea } from "../ui/fields.js";

/** As in rules.css. */
const LINE_PIXELS = 20;
const MAX_COLORED_LINE_LENGTH = 2000;
const TOKEN = new RegExp(
  [
    /(?<string>"(?:[^"\\]|\\.)*"|'[^']*')/,
    /(?<comment>#.*)/,
    /(?<table>^\s*\[+[\w.-]+\]+)/,
    /(?<key>[\w.-]+(?=\s*=))/,
    /(?<literal>\b(?:true|false|\d[\w:.+-]*))/,
  ]
    .map((pattern) => pattern.source)
    .join("|"),
  "g",
);

export class Editor {
  input = textArea({ "aria-label": "The rules file", wrap: "off" });
  #numbers = el("div", { class: "numbers", "aria-hidden": "true" });
  #colored = el("div", { class: "colored", "aria-hidden": "true" });
  element = el("div", { class: "editor" }, this.#numbers, el("div", { class: "text" }, this.#colored, this.input));
  #lines = [""];
  #faultyLine = 0;

  constructor() {
    this.input.onscroll = () => this.#draw();
  }

  /** @param {string} text */
  show(text) {
    // Setting the same value would move the cursor, and clear the history of undo.
    if (this.input.value !== text) {
      this.input.value = text;
    }
    this.#lines = text.split("\n");
    this.#draw();
  }

  /**
   * Marks a fault, and puts the cursor there. Both numbers count from 1.
   * @param {number} line
   * @param {number} column
   */
  pointAt(line, column) {
    const lineStart = this.#lines.slice(0, line - 1).reduce((length, text) => length + text.length + 1, 0);
    const beforeFault = [...(this.#lines[line - 1] ?? "")].slice(0, column - 1).join("");
    const position = lineStart + beforeFault.length;
    this.#faultyLine = line;
    this.input.setSelectionRange(position, position);
    this.input.focus();
    this.input.scrollTop = line * LINE_PIXELS - this.input.clientHeight / 2;
    this.#draw();
  }

  clearFault() {
    this.#faultyLine = 0;
    this.#draw();
  }

  #draw() {
    const { scrollTop, scrollLeft } = this.input;
    const first = Math.max(0, Math.floor(scrollTop / LINE_PIXELS) - 1);
    const visible = this.#lines.slice(first, first + Math.max(screen.height, innerHeight) / LINE_PIXELS + 2);
    this.#numbers.replaceChildren();
    this.#colored.replaceChildren();
    for (const [offset, text] of visible.entries()) {
      const number = first + offset + 1;
      const attributes = { class: number === this.#faultyLine && "faulty" };
      this.#numbers.append(el("div", attributes, String(number)));
      this.#colored.append(el("div", attributes, colorLine(text)));
    }
    const top = first * LINE_PIXELS - scrollTop;
    this.#numbers.style.translate = `0 ${top}px`;
    this.#colored.style.translate = `${-scrollLeft}px ${top}px`;
  }
}

/** @param {string} line */
function colorLine(line) {
  const parts = [];
  let next = 0;
  for (const match of line.slice(0, MAX_COLORED_LINE_LENGTH).matchAll(TOKEN)) {
    const kind = Object.keys(match.groups ?? {}).find((name) => match.groups?.[name] !== undefined);
    parts.push(line.slice(next, match.index), el("span", { class: `toml-${kind}` }, match[0]));
    next = match.index + match[0].length;
  }
  return [...parts, line.slice(next)];
}
