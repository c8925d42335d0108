// The fields of forms.

/** @import { Attributes } from "./dom.js" */

import { el } from "./dom.js";

/** @typedef {HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement} Input */
/** @typedef {{ value: string, label: string }} Choice */

const TYPING_PAUSE_MS = 200;
/** Ids and limits are not words. */
const VERBATIM = { autocomplete: "off", autocapitalize: "off", spellcheck: "false" };

let nextId = 0;

/**
 * @param {string} label
 * @param {Input} input
 * @param {string} [hint]
 */
export function field(label, input, hint) {
  nextId += 1;
  input.id = `field-${nextId}`;
  const root = el("div", { class: "field" }, el("label", { for: input.id }, label), input);
  if (hint) {
    input.setAttribute("aria-describedby", `${input.id}-hint`);
    root.append(el("small", { id: `${input.id}-hint` }, hint));
  }
  return root;
}

/** @param {Attributes} attributes */
export function textInput(attributes = {}) {
  return el("input", { type: "text", ...VERBATIM, ...attributes });
}

/** @param {Attributes} attributes */
export function textArea(attributes = {}) {
  return el("textarea", { rows: 3, ...VERBATIM, ...attributes });
}

/**
 * @param {string} label
 * @param {string} value
 * @param {() => void} onSearch It is called when the user pauses.
 */
export function searchInput(label, value, onSearch) {
  const input = textInput({ type: "search", "aria-label": label, placeholder: label, value });
  let timer = 0;
  input.oninput = () => {
    clearTimeout(timer);
    timer = setTimeout(() => input.isConnected && onSearch(), TYPING_PAUSE_MS);
  };
  return input;
}

/**
 * @param {(Choice | string)[]} choices
 * @param {string | null} [chosen] It is offered too, if the choices lack it.
 * @param {Attributes} attributes
 */
export function select(choices, chosen, attributes = {}) {
  const element = el("select", attributes);
  for (const choice of choices) {
    element.add(typeof choice === "string" ? new Option(choice, choice) : new Option(choice.label, choice.value));
  }
  if (chosen) {
    setValue(element, chosen);
  }
  return element;
}

/**
 * @param {Input} input
 * @param {string} value
 */
export function setValue(input, value) {
  if (input instanceof HTMLSelectElement && ![...input.options].some((option) => option.value === value)) {
    input.add(new Option(value, value));
  }
  input.value = value;
}

/**
 * The text of a field, or nothing if it is blank.
 * @param {Input} input
 */
export function optionalValue(input) {
  return input.value.trim() || undefined;
}
