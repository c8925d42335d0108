// The sign-in form.

import { hasStatus, messageOf } from "./api/request.js";
import { getMe } from "./api/service.js";
import { session } from "./session.js";
import { el } from "./ui/dom.js";
import { field, textInput } from "./ui/fields.js";
import { brand, notice } from "./ui/widgets.js";

const WRONG_TOKEN = "The token is wrong.";

export function signInForm() {
  const token = textInput({ type: "password", autocomplete: "current-password", required: true });
  const problem = el("div", { role: "alert" }, session.endedBecause && notice("warn", session.endedBecause));
  const form = el(
    "form",
    { class: "card sign-in" },
    brand(),
    el("h1", {}, "Sign in"),
    field("Token", token, "Your own token, or the service's admin token."),
    problem,
    el("button", { type: "submit", class: "primary" }, "Sign in"),
  );
  form.onsubmit = async (event) => {
    event.preventDefault();
    problem.replaceChildren();
    try {
      await signIn(token.value.trim());
    } catch (error) {
      problem.replaceChildren(notice("bad", hasStatus(error, 401) ? WRONG_TOKEN : messageOf(error)));
    }
  };
  document.title = "Sign in · Tollgate";
  return el("main", { class: "centered" }, form);
}

/** @param {string} token */
async function signIn(token) {
  // A header cannot carry a control character.
  if (/\p{Cc}/u.test(token)) {
    throw new Error(WRONG_TOKEN);
  }
  session.me = await getMe({ token });
  if (!session.hasRole("read")) {
    throw new Error("This token is for gateways. The console needs the role read, support or admin.");
  }
  session.start(token);
}
