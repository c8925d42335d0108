// The chart, the hot keys and the nodes.

import { lookUp } from "./client.js";
import { bar, byId, call, count, duration, fillTable, link, make, note } from "./page.js";

const SPAN_MS = 60e3;
const SERIES = ["allowed", "denied"];
let points = [];
let last;

function shape(tag, attributes, text = "") {
  const element = document.createElementNS(byId("chart").namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return element;
}

export function drawTraffic() {
  const { width, height } = byId("chart").getBoundingClientRect();
  if (!width) return;
  const left = 44;
  const top = 8;
  const bottom = height - 22;
  const most = Math.max(4, ...points.flatMap((point) => SERIES.map((name) => point[name])));
  const magnitude = 10 ** Math.floor(Math.log10(most / 4));
  const step = magnitude * [1, 2, 3, 5, 10].find((factor) => factor * magnitude * 4 >= most);
  const x = (age) => width - (age / SPAN_MS) * (width - left);
  const y = (rate) => bottom - (rate / step / 4) * (bottom - top);
  const brief = new Intl.NumberFormat("en", { notation: "compact" });
  const levels = [0, 1, 2, 3, 4].flatMap((n) => [
    shape("line", { x1: left, x2: width, y1: y(n * step), y2: y(n * step) }),
    shape("text", { x: left - 8, y: y(n * step) + 4, "text-anchor": "end" }, brief.format(n * step)),
  ]);
  const times = [
    [60, "start"],
    [45, "middle"],
    [30, "middle"],
    [15, "middle"],
    [0, "end"],
  ].map(([s, anchor]) =>
    shape("text", { x: x(s * 1000), y: height - 4, "text-anchor": anchor }, s ? `${s} s ago` : "now"),
  );
  const lines = SERIES.flatMap((name) => {
    if (!points.length) return [];
    const path = points.map((point) => [x(last.at - point.at), y(point[name])]);
    const area = [[path[0][0], bottom], ...path, [width, bottom]];
    return [
      shape("polygon", { class: name, points: area.join(" ") }),
      shape("polyline", { class: name, points: path.join(" ") }),
    ];
  });
  byId("chart").replaceChildren(...levels, ...times, ...lines);
}

// Rates are worked out node by node, so that a node that joins, leaves or restarts causes no spike.
function addPoint(nodes) {
  const before = last;
  const at = performance.now();
  last = { nodes, at };
  if (!before) return;
  const point = { at };
  for (const name of SERIES) {
    const field = `${name}_hits`;
    let hits = 0;
    for (const node of nodes) {
      const earlier = before.nodes.find(({ address }) => address === node.address);
      if (earlier && node[field] > earlier[field]) hits += node[field] - earlier[field];
    }
    point[name] = (hits * 1000) / (at - before.at);
    byId(`${name}-rate`).textContent = count(point[name]);
  }
  points = [...points.filter((earlier) => at - earlier.at <= SPAN_MS), point];
}

function showKeys(id, keys, className) {
  // A row must not move from under the pointer, or lose the keyboard's focus.
  if (byId(id).querySelector("button:hover, button:focus-visible")) return;
  const row = ({ key, encoded_key, per_second }) => [
    link(key, () => lookUp({ encoded_key }, key), "text"),
    bar(per_second / keys[0].per_second, className),
    count(per_second),
  ];
  fillTable(id, ["Key", "", "A second"], keys.map(row), "None lately.");
}

function nodeRow(node) {
  const address = make("span", { className: "text" }, node.address);
  if (node.error)
    return [address, make("span", { className: "bad", title: node.error }, "● down"), "", "", "", "", "", ""];
  const isReady = node.node_ready !== 0;
  const mib = (bytes) => count(bytes / 2 ** 20);
  return [
    address,
    make("span", { className: isReady ? "good" : "muted" }, `● ${node.phase ?? "up"}${isReady ? "" : ", not ready"}`),
    count(node.keys),
    [bar(node.used_memory / node.maxmemory, "allowed"), `${mib(node.used_memory)} of ${mib(node.maxmemory)} MiB`],
    count(node.evicted_keys),
    count(node.connected_clients),
    node.follower_lag_ms === null ? "–" : duration(node.follower_lag_ms),
    duration(node.uptime_in_seconds * 1000),
  ];
}

async function refresh() {
  const { nodes, hottest, most_denied } = await (await call("GET", "store")).json();
  const up = nodes.filter((node) => !node.error);
  const down = nodes.find((node) => node.error);
  if (down) note("traffic-note", `${down.address}: ${down.error}`, "bad");
  else note("traffic-note", nodes.length ? "" : "Start the rules service with --store to see traffic and counters.");
  byId("traffic-panels").hidden = !nodes.length;
  byId("key-count").textContent = count(up.reduce((sum, node) => sum + node.keys, 0));
  byId("node-count").textContent = `${up.length} of ${nodes.length}`;
  addPoint(up);
  drawTraffic();
  showKeys("hottest", hottest, "allowed");
  showKeys("most-denied", most_denied, "denied");
  fillTable(
    "nodes",
    ["Address", "State", "Keys", "Memory", "Evicted", "Connections", "Follower lag", "Up for"],
    nodes.map(nodeRow),
    "",
  );
}

export async function watchTraffic() {
  addEventListener("resize", drawTraffic);
  for (;;) {
    const isWanted = sessionStorage.getItem("token") !== null && !document.hidden;
    if (isWanted) await refresh().catch((error) => note("traffic-note", error.message, "bad"));
    await new Promise((resolve) => setTimeout(resolve, isWanted ? 1000 : 100));
  }
}
