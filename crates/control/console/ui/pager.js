// Steps through a list that the service sends in pages.

import { el } from "./dom.js";
import { button, muted, row } from "./widgets.js";

/** @template Cursor */
export class Pager {
  /** @type {Cursor[]} The cursor of each page after the first, up to the one shown. */
  #cursors = [];
  #onTurn;

  /** @param {() => void} onTurn */
  constructor(onTurn) {
    this.#onTurn = onTurn;
  }

  get cursor() {
    return this.#cursors.at(-1);
  }

  rewind() {
    this.#turnTo([]);
  }

  /** @param {Cursor | undefined} next The cursor that came with the page shown. */
  controls(next) {
    const cursors = this.#cursors;
    if (cursors.length === 0 && next === undefined) {
      return undefined;
    }
    const back = button("Previous", () => this.#turnTo(cursors.slice(0, -1)), { disabled: cursors.length === 0 });
    const forward = button("Next", () => next && this.#turnTo([...cursors, next]), { disabled: next === undefined });
    return el("footer", {}, muted(`Page ${cursors.length + 1}`), row(back, forward));
  }

  /** @param {Cursor[]} cursors */
  #turnTo(cursors) {
    this.#cursors = cursors;
    this.#onTurn();
  }
}
