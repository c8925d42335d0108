// The nodes that hold the counters.

/** @import { NodeDown, NodeUp, Store } from "../api/replies.js" */
/** @import { Content } from "../ui/dom.js" */

import { el } from "../ui/dom.js";
import { count, duration, sentence } from "../ui/format.js";
import { table } from "../ui/table.js";
import { bar, emptyState, identifier, status } from "../ui/widgets.js";

const MIB = 2 ** 20;

/** @param {Store} store */
export function nodeTable({ nodes }) {
  if (nodes.length === 0) {
    return emptyState("Start the rules service with --store to see the nodes.");
  }
  return table(nodes, ({ address }) => address, [
    { heading: "Node", style: "nowrap", cell: ({ address }) => identifier(address) },
    { heading: "State", cell: nodeStatus },
    { heading: "Memory", style: "nowrap", cell: whenUp(memory) },
    { heading: "Keys", style: "number", cell: whenUp((node) => count(node.keys)) },
    { heading: "Evicted", style: "number", cell: whenUp((node) => count(node.evicted_keys)) },
    { heading: "Connections", style: "number", cell: whenUp((node) => count(node.connected_clients)) },
    { heading: "Follower lag", style: "number", cell: whenUp(followerLag) },
    { heading: "Up for", style: "number", cell: whenUp((node) => duration(node.uptime_in_seconds)) },
  ]);
}

/**
 * @param {(node: NodeUp) => Content} cell
 * @returns {(node: NodeUp | NodeDown) => Content}
 */
function whenUp(cell) {
  return (node) => ("error" in node ? undefined : cell(node));
}

/** @param {NodeUp | NodeDown} node */
function nodeStatus(node) {
  if ("error" in node) {
    return [status("bad", "Down"), el("small", {}, sentence(node.error))];
  }
  const phase = node.phase && el("small", {}, node.phase);
  return [node.node_ready === 0 ? status("warn", "Not ready") : status("good", "Up"), phase];
}

/** @param {NodeUp} node */
function memory({ used_memory, maxmemory }) {
  return [`${count(used_memory / MIB)} of ${count(maxmemory / MIB)} MiB`, bar(used_memory / maxmemory, "allowed")];
}

/** @param {NodeUp} node */
function followerLag({ follower_lag_ms }) {
  return follower_lag_ms === null ? undefined : `${count(follower_lag_ms)} ms`;
}
