// The editor, and the history.

import { byId, call, fillTable, link, make, reporting } from "./page.js";

const editor = byId("rules-text");
// The version that a save replaces, and the text that was last put in the editor.
let etag;
let loaded = "";

const isEdited = () => editor.value !== loaded;
const mayDiscard = () => !isEdited() || confirm("Discard your changes?");

function numberLines(faulty = 0) {
  const numbers = editor.value.split("\n").map((_, index) => `${index + 1}\n`);
  const marked = faulty ? make("mark", {}, String(faulty)) : "";
  byId("gutter").replaceChildren(
    numbers.slice(0, Math.max(0, faulty - 1)).join(""),
    marked,
    faulty ? "\n" : "",
    numbers.slice(faulty).join(""),
  );
  byId("gutter").scrollTop = editor.scrollTop;
}

function pointAt(line, column) {
  const lines = editor.value.split("\n");
  const start = lines.slice(0, line - 1).reduce((length, text) => length + text.length + 1, 0);
  const text = lines[line - 1] ?? "";
  editor.focus();
  editor.setSelectionRange(start + [...text].slice(0, column - 1).join("").length, start + text.length);
  editor.scrollTop = (line - 6) * Number.parseFloat(getComputedStyle(editor).lineHeight);
  numberLines(line);
}

async function show(response, title) {
  editor.value = await response.text();
  loaded = editor.value;
  byId("rules-title").textContent = title;
  numberLines();
}

function versionRow({ version, created_at, restored_from }, index) {
  const view = reporting("rules-note", async () => {
    if (mayDiscard())
      await show(await call("GET", `rules/versions/${version}`), `Version ${version}, from the history`);
  });
  const restore = reporting("rules-note", async () => {
    if (mayDiscard()) return await write("POST", `rules/versions/${version}/restore`);
  });
  return [
    [
      link(`Version ${version}`, view),
      make("span", { className: "muted" }, restored_from ? ` (as ${restored_from})` : ""),
    ],
    new Date(created_at).toLocaleString([], {
      month: "short",
      day: "numeric",
      hour: "2-digit",
      minute: "2-digit",
      hourCycle: "h23",
    }),
    index ? link("Restore", restore) : make("span", { className: "good" }, "in force"),
  ];
}

async function load() {
  const [rules, versions] = await Promise.all([call("GET", "rules"), call("GET", "rules/versions")]);
  etag = rules.headers.get("etag");
  await show(rules, `Rules, version ${etag.match(/\d+/)}`);
  fillTable("versions", ["", "Saved", ""], (await versions.json()).map(versionRow), "Nothing has been saved yet.");
}

async function write(method, path, text) {
  const response = await call(method, path, text, { "if-match": etag }).catch((error) => {
    if (error.line && text !== undefined) pointAt(error.line, error.column ?? 1);
    if (error.status === 412) error.message += ". Copy your changes, and load the current rules.";
    throw error;
  });
  await load();
  return `Version ${(await response.json()).version} is in force.`;
}

export const openRules = reporting("rules-note", () => (isEdited() ? undefined : load()));

byId("save").onclick = reporting("rules-note", () => write("PUT", "rules", editor.value));
byId("discard").onclick = reporting("rules-note", () => (mayDiscard() ? load() : undefined));
editor.oninput = () => numberLines();
editor.onscroll = () => {
  byId("gutter").scrollTop = editor.scrollTop;
};
addEventListener("beforeunload", (event) => isEdited() && event.preventDefault());
