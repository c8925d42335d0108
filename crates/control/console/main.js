// Shows the sign-in form or the console, and switches between them.

import { draft } from "./rules/draft.js";
import { session } from "./session.js";
import { shell } from "./shell.js";
import { signInForm } from "./sign-in.js";
import { closeDialogs } from "./ui/dialog.js";
import { byId } from "./ui/dom.js";

let screen = new AbortController();

function showScreen() {
  screen.abort();
  screen = new AbortController();
  closeDialogs();
  byId("toasts").replaceChildren();
  byId("app").replaceChildren(session.token === undefined ? signInForm() : shell(screen.signal));
  document.querySelector("input")?.focus();
}

/**
 * The second click of a double click may land on a button that the first one has just put there.
 * @param {MouseEvent} event
 */
function ignoreRepeatedClick(event) {
  if (event.detail > 1 && event.target instanceof Element && event.target.closest("button")) {
    event.preventDefault();
    event.stopPropagation();
  }
}

addEventListener("click", ignoreRepeatedClick, { capture: true });
addEventListener("beforeunload", (event) => {
  if (draft.isEdited) {
    event.preventDefault();
  }
});
session.addEventListener("change", showScreen);
showScreen();
