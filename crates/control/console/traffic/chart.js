// Requests over time, as stacked columns. The pointer or the arrow keys pick a column, to show its numbers.

/** @import { Poller } from "../api/poller.js" */
/** @import { Counts, Traffic } from "../api/replies.js" */
/** @import { Column } from "./columns.js" */

import { el, svg } from "../ui/dom.js";
import { compact, count, day, duration, hourAndMinute, timeOfDay } from "../ui/format.js";
import { patch } from "../ui/patch.js";
import { muted } from "../ui/widgets.js";
import { countTicks, roundSeconds, timeTicks, toColumns } from "./columns.js";
import { ALL_OUTCOMES, OUTCOMES, requestCount } from "./outcomes.js";

const MARGIN = { left: 40, top: 26, bottom: 24 };
const MIN_COLUMN_PIXELS = 7;
const MIN_LABEL_PIXELS = 100;
const TOOLTIP_PIXELS = 200;
/** @type {Record<string, number | undefined>} */
const ARROW_STEPS = { ArrowLeft: -1, ArrowRight: 1 };

/** Where times and counts are, in pixels. */
class Plot {
  /**
   * @param {Traffic} traffic
   * @param {number} width
   * @param {number} height
   */
  constructor(traffic, width, height) {
    const { columns, seconds } = toColumns(traffic, (width - MARGIN.left) / MIN_COLUMN_PIXELS);
    this.columns = columns;
    this.seconds = seconds;
    this.width = width;
    this.bottom = height - MARGIN.bottom;
    this.columnWidth = (width - MARGIN.left) / columns.length;
    this.ticks = countTicks(Math.max(0, ...columns.map(({ counts }) => (counts ? requestCount(counts) : 0))));
  }

  /** @param {number} time */
  x(time) {
    return MARGIN.left + ((time - this.columns[0].start) / 1000 / this.seconds) * this.columnWidth;
  }

  /** @param {number} requests */
  y(requests) {
    return this.bottom - (requests / Math.max(...this.ticks)) * (this.bottom - MARGIN.top);
  }
}

/**
 * @param {Poller<Traffic>} traffic
 * @param {AbortSignal} signal
 */
export function chart(traffic, signal) {
  const picture = svg("svg", { "aria-hidden": "true" });
  const tooltip = el("div", { class: "tooltip", "aria-live": "polite", hidden: true });
  const label = "Requests over time. The arrow keys read each column.";
  const root = el("div", { class: "chart", tabindex: 0, role: "group", "aria-label": label }, picture, tooltip);
  /** @type {Plot | undefined} */
  let plot;
  /** @type {number | undefined} */
  let pickedIndex;

  function draw() {
    const { clientWidth, clientHeight } = root;
    plot = traffic.value && clientWidth > MARGIN.left ? new Plot(traffic.value, clientWidth, clientHeight) : undefined;
    const picked = pickedIndex === undefined ? undefined : plot?.columns[pickedIndex];
    patch(picture, plot && [countAxis(plot), timeAxis(plot), highlight(plot, picked), stacks(plot), shadowMarks(plot)]);
    tooltip.hidden = picked === undefined;
    if (plot && picked) {
      patch(tooltip, columnDetails(picked));
      const x = plot.x(picked.start);
      const left = x > plot.width / 2 ? x - TOOLTIP_PIXELS - 8 : x + plot.columnWidth + 8;
      tooltip.style.left = `${Math.max(0, Math.min(left, plot.width - TOOLTIP_PIXELS))}px`;
    }
  }

  /** @param {number | undefined} index */
  function pick(index) {
    pickedIndex = index;
    draw();
  }

  root.onpointermove = (event) => {
    const x = event.clientX - root.getBoundingClientRect().left;
    pick(plot && Math.floor((x - MARGIN.left) / plot.columnWidth));
  };
  root.onkeydown = (event) => {
    const step = ARROW_STEPS[event.key];
    if (plot && step) {
      const last = plot.columns.length - 1;
      pick(pickedIndex === undefined ? last : Math.max(0, Math.min(pickedIndex + step, last)));
    }
  };
  root.onpointerleave = () => pick(undefined);
  root.onblur = () => pick(undefined);
  const resizes = new ResizeObserver(draw);
  resizes.observe(root);
  signal.addEventListener("abort", () => resizes.disconnect());
  traffic.subscribe(draw);
  return root;
}

/** @param {Plot} plot */
function countAxis(plot) {
  const axis = svg("g", {}, svg("text", { x: 0, y: 11 }, `Requests per ${duration(plot.seconds)}`));
  for (const tick of plot.ticks) {
    const y = Math.round(plot.y(tick)) + 0.5;
    axis.append(
      svg("line", { x1: MARGIN.left, x2: plot.width, y1: y, y2: y }),
      svg("text", { x: MARGIN.left - 8, y: y + 4, "text-anchor": "end" }, compact(tick)),
    );
  }
  return axis;
}

/** @param {Plot} plot */
function timeAxis(plot) {
  const from = plot.columns[0].start;
  const span = plot.columns.length * plot.seconds;
  const seconds = roundSeconds((span * MIN_LABEL_PIXELS) / plot.width);
  const axis = svg("g");
  for (const time of timeTicks(from, from + span * 1000, seconds)) {
    const x = plot.x(time);
    if (x < plot.width - MIN_LABEL_PIXELS / 4) {
      axis.append(svg("text", { x, y: plot.bottom + 18, "text-anchor": "middle" }, timeLabel(time, seconds)));
    }
  }
  return axis;
}

/**
 * @param {number} time
 * @param {number} seconds The time between labels.
 */
function timeLabel(time, seconds) {
  if (seconds < 60) {
    return timeOfDay(time);
  }
  const clock = hourAndMinute(time);
  return seconds >= 86_400 || clock === "00:00" ? day(time) : clock;
}

/**
 * @param {Plot} plot
 * @param {Column | undefined} picked
 */
function highlight(plot, picked) {
  const size = { y: MARGIN.top, width: plot.columnWidth, height: plot.bottom - MARGIN.top };
  return svg("g", {}, picked && svg("rect", { class: "picked", x: plot.x(picked.start), ...size }));
}

/** @param {Plot} plot */
function stacks(plot) {
  const parts = plot.columns.flatMap(({ start, counts }) => (counts ? stack(plot, start, counts) : []));
  return svg("g", { class: "stacks" }, parts);
}

/**
 * @param {Plot} plot
 * @param {number} start
 * @param {Counts} counts
 */
function stack(plot, start, counts) {
  const gap = Math.max(1.5, plot.columnWidth * 0.2);
  const place = { x: plot.x(start) + gap / 2, width: plot.columnWidth - gap };
  const parts = [];
  let top = plot.bottom;
  for (const { name } of OUTCOMES) {
    if (counts[name] > 0) {
      // A few denials among many requests must still show.
      const height = Math.max(1, plot.bottom - plot.y(counts[name]));
      top -= height;
      parts.push(svg("rect", { class: name, ...place, y: top, height }));
    }
  }
  return parts;
}

/**
 * Shadow denials are a line across the columns, since those count the same requests.
 * @param {Plot} plot
 */
function shadowMarks(plot) {
  let path = "";
  let isJoined = false;
  for (const { start, counts } of plot.columns) {
    if (counts?.shadow_denied) {
      path += `${isJoined ? "L" : "M"}${plot.x(start)} ${plot.y(counts.shadow_denied)}h${plot.columnWidth}`;
    }
    isJoined = Boolean(counts?.shadow_denied);
  }
  return svg("path", { class: "shadow_denied", d: path });
}

/** @param {Column} column */
function columnDetails({ start, counts }) {
  const heading = el("b", {}, `${day(start)}, ${timeOfDay(start)}`);
  if (!counts) {
    return [heading, muted("No gateway reported.")];
  }
  const lines = ALL_OUTCOMES.map(({ name, label }) =>
    el("div", {}, el("span", { class: `legend ${name}` }, label), count(counts[name])),
  );
  return [heading, lines];
}
