// Signing in, and the choice of view.

import { byId, call, note, reporting } from "./page.js";
import { openRules } from "./rules.js";
import { drawTraffic, watchTraffic } from "./traffic.js";

const VIEWS = ["traffic", "clients", "rules"];

function show() {
  const signedIn = sessionStorage.getItem("token") !== null;
  const chosen = VIEWS.find((view) => location.hash === `#${view}`) ?? VIEWS[0];
  byId("sign-in").hidden = signedIn;
  document.querySelector("nav").hidden = !signedIn;
  for (const view of VIEWS) {
    byId(`${view}-view`).hidden = !signedIn || view !== chosen;
    document.querySelector(`nav [href="#${view}"]`).ariaCurrent = view === chosen;
  }
  if (!signedIn) byId("token").focus();
  else if (chosen === "rules") openRules();
  else drawTraffic();
}

byId("sign-in").onsubmit = reporting("sign-in-note", async () => {
  sessionStorage.setItem("token", byId("token").value.trim());
  byId("token").value = "";
  await call("GET", "store");
  show();
});

byId("sign-out").onclick = () => {
  sessionStorage.removeItem("token");
  location.reload();
};

addEventListener("refused", ({ detail }) => {
  sessionStorage.removeItem("token");
  note("sign-in-note", detail, "bad");
  show();
});
addEventListener("hashchange", show);
show();
watchTraffic();
