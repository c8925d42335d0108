// What every view uses. Text from the service only ever becomes text nodes.

export const byId = (id) => document.getElementById(id);

export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

export const link = (text, onclick, className = "") =>
  make("button", { type: "button", className: `link ${className}`, onclick }, text);

export function bar(share, className) {
  const filled = make("i");
  filled.style.width = `${Math.min(100, share * 100)}%`;
  return make("span", { className: `bar ${className}` }, filled);
}

export function fillTable(id, headings, rows, otherwise) {
  const row = (tag, cells) => make("tr", {}, ...cells.map((cell) => make(tag, {}, ...[cell].flat())));
  const empty = make("tr", {}, make("td", { colSpan: headings.length }, otherwise));
  byId(id).replaceChildren(row("th", headings), ...(rows.length ? rows.map((cells) => row("td", cells)) : [empty]));
}

export function note(id, text = "", className = "") {
  Object.assign(byId(id), { textContent: text, className: `note ${className}` });
}

export const count = (number) => Math.round(number).toLocaleString("en");

export function duration(ms) {
  const [size, unit] = [
    [86400e3, "d"],
    [3600e3, "h"],
    [60e3, "min"],
    [1e3, "s"],
  ].find(([size]) => ms >= size) ?? [1, "ms"];
  return `${Number((ms / size).toFixed(1))} ${unit}`;
}

// Throws an error with the service's problem: its status, and perhaps a line and a column.
export async function call(method, path, body, headers = {}) {
  const authorization = `Bearer ${sessionStorage.getItem("token")}`;
  const text = typeof body === "object" ? JSON.stringify(body) : body;
  const response = await fetch(`v1/${path}`, { method, body: text, headers: { authorization, ...headers } }).catch(
    () => {
      throw new Error("The rules service does not answer.");
    },
  );
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({ detail: `The answer was ${response.status}.` }));
  const error = Object.assign(new Error(problem.detail[0].toUpperCase() + problem.detail.slice(1)), problem);
  if ([401, 403].includes(response.status)) dispatchEvent(new CustomEvent("refused", { detail: error.message }));
  throw error;
}

// An event handler whose result is shown in a note.
export const reporting = (id, action) => async (event) => {
  event?.preventDefault();
  try {
    note(id, await action(), "good");
  } catch (error) {
    note(id, error.message, "bad");
  }
};
