// Who is signed in, and what their role allows. The token lasts as long as the tab.

/** @import { Me } from "./api/replies.js" */

const TOKEN_KEY = "tollgate-token";
/** Each role may do all that the ones before it may. */
const ROLES = ["read", "support", "admin"];

class Session extends EventTarget {
  token = sessionStorage.getItem(TOKEN_KEY) ?? undefined;
  /** @type {Me} */
  me = { name: "", role: "", tiers: [], rules: [], has_store: false };
  /** Why the last session ended, if the user did not end it. */
  endedBecause = "";

  /** @param {string} token */
  start(token) {
    this.token = token;
    sessionStorage.setItem(TOKEN_KEY, token);
    this.dispatchEvent(new Event("change"));
  }

  end(because = "") {
    this.token = undefined;
    this.endedBecause = because;
    sessionStorage.removeItem(TOKEN_KEY);
    this.dispatchEvent(new Event("change"));
  }

  /** @param {"read" | "support" | "admin"} role */
  hasRole(role) {
    return ROLES.indexOf(this.me.role) >= ROLES.indexOf(role);
  }
}

export const session = new Session();
