// What is around every view: the navigation, the user, and whether the service answers.

/** @import { Address } from "./address.js" */
/** @import { Me } from "./api/replies.js" */
/** @import { IconName } from "./ui/icons.js" */

import { currentAddress } from "./address.js";
import { Poller } from "./api/poller.js";
import { getMe } from "./api/service.js";
import { clientList } from "./clients/list.js";
import { clientPage } from "./clients/page.js";
import { draft } from "./rules/draft.js";
import { rulesView } from "./rules/view.js";
import { session } from "./session.js";
import { systemView } from "./system/view.js";
import { trafficView } from "./traffic/view.js";
import { closeDialogs, confirmDialog } from "./ui/dialog.js";
import { el } from "./ui/dom.js";
import { timeOfDay } from "./ui/format.js";
import { icon } from "./ui/icons.js";
import { patch } from "./ui/patch.js";
import { brand, iconButton, notice, status } from "./ui/widgets.js";

/**
 * @typedef {object} View
 * @property {IconName} name
 * @property {string} title
 * @property {(address: Address, signal: AbortSignal) => HTMLElement} open The signal says when the view is left.
 */

/** @type {View[]} */
const VIEWS = [
  { name: "traffic", title: "Traffic", open: trafficView },
  { name: "clients", title: "Clients", open: clientsView },
  { name: "rules", title: "Rules", open: rulesView },
  { name: "system", title: "System", open: systemView },
];
const HEARTBEAT_TIMEOUT_MS = 3000;

/** @param {AbortSignal} signal Says when the session has ended. */
export function shell(signal) {
  const nav = el("nav", { "aria-label": "Views" });
  const account = el("div", { class: "account" });
  const banner = el("div", { class: "banner", role: "alert" });
  const main = el("main", { tabindex: -1 });
  const sidebar = el("header", { class: "sidebar" }, brand(), nav, account);
  const root = el("div", { class: "shell" }, sidebar, el("div", { class: "content" }, banner, main));
  let visit = new AbortController();
  let shownRole = "";

  function showView() {
    visit.abort();
    visit = new AbortController();
    closeDialogs();
    const address = currentAddress();
    const view = VIEWS.find(({ name }) => name === address.view) ?? VIEWS[0];
    document.title = `${view.title} · Tollgate`;
    patch(nav, navigationLinks(view));
    main.replaceChildren(view.open(address, AbortSignal.any([signal, visit.signal])));
    main.focus({ preventScroll: true });
    scrollTo(0, 0);
  }

  const heartbeat = new Poller((signal) => getMe({ signal, timeoutMs: HEARTBEAT_TIMEOUT_MS }), signal);
  heartbeat.subscribe(() => {
    session.me = heartbeat.value ?? session.me;
    root.classList.toggle("offline", heartbeat.error !== undefined);
    patch(banner, outageNotice(heartbeat));
    patch(account, accountDetails(heartbeat));
    if (heartbeat.value && heartbeat.value.role !== shownRole) {
      shownRole = heartbeat.value.role;
      showView();
    }
  });
  addEventListener("hashchange", showView, { signal });
  return root;
}

/** @type {View["open"]} */
function clientsView(address, signal) {
  return address.item ? clientPage(address.item, signal) : clientList(address, signal);
}

/** @param {View} current */
function navigationLinks(current) {
  return VIEWS.map((view) =>
    el("a", { href: `#${view.name}`, "aria-current": view === current && "page" }, icon(view.name), view.title),
  );
}

/** @param {Poller<Me>} heartbeat */
function outageNotice({ error, value, updatedAt }) {
  if (error === undefined) {
    return undefined;
  }
  const age = value ? `What you see is from ${timeOfDay(updatedAt)}.` : "";
  return notice("bad", el("b", {}, error), ` ${age} The console keeps trying.`);
}

/** @param {Poller<Me>} heartbeat */
function accountDetails({ error, value }) {
  const connection = value ? status("good", "Live") : status("neutral", "Connecting");
  return [
    el("div", { id: "connection" }, error === undefined ? connection : status("bad", "No answer")),
    el("div", { class: "user" }, el("bdi", {}, value?.name), el("small", {}, value && `Role: ${value.role}`)),
    iconButton("signOut", "Sign out", signOut),
  ];
}

async function signOut() {
  if (draft.isEdited) {
    const body = el("p", {}, "Your changes to the rules are not saved, and will be lost.");
    if (!(await confirmDialog({ title: "Sign out?", body, submitLabel: "Sign out", isDangerous: true }))) {
      return;
    }
  }
  draft.forget();
  session.end();
}
