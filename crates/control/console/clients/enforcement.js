// Whether every gateway will apply a block or an override.

/** @import { Gateways } from "../api/replies.js" */

import { el } from "../ui/dom.js";
import { plural } from "../ui/format.js";
import { notice } from "../ui/widgets.js";

/** @param {Gateways} reply */
export function oldGatewaysNotice({ gateways }) {
  const old = gateways.filter((gateway) => !gateway.applies_blocks && !gateway.is_stale);
  if (old.length === 0) {
    return undefined;
  }
  return notice(
    "warn",
    el("b", {}, `${plural(old.length, "gateway")} cannot apply blocks or overrides.`),
    " The first release ignores them, and limits each client by its tier.",
  );
}
