// Plots against the clock: an incident's measure beside its normal, and the counts of a cause.

import { follow, position } from "./axis.js";
import { classes, fill, h, svg } from "./dom.js";
import { largest } from "./flow.js";
import { duration, moment, momentAfter, number, plural, rate } from "./format.js";

const HEADROOM = 1.08;
const MOST_CHANGES = 4;
const SHORTEST_STEP_MS = 5000;

/**
 * @param {string} unit
 * @param {number} value
 * @returns {string} never rounded to none or all
 */
export function measured(unit, value) {
  if (unit === "ns") return duration(value);
  if (unit === "requests/s") return rate(value);
  if (unit === "tokens") return number(Math.round(value));
  if (unit !== "share") return number(value);
  if (value > 0 && value < 0.001) return "<0.1%";
  return `${value < 0.1 ? Number((value * 100).toFixed(1)) : Math.min(Math.round(value * 100), value < 1 ? 99 : 100)}%`;
}

/**
 * @param {Change} change
 * @returns {string}
 */
export function changeName({ kind, name, service, from, to }) {
  if (kind === "load") return `${name === service ? name : `${name} in ${service}`} ${from} → ${to}`;
  const subject = name || service;
  return `${from.startsWith(subject) ? "" : `${subject} `}${from} → ${to}`; // a model's version repeats its name
}

/**
 * Each point lasts for one step. Time without a point had no requests, and stays empty.
 * @param {Incident} incident
 * @returns {(TimeRange & {value: number})[]}
 */
function plottedSteps({ history, started_at }) {
  const starts = history.points.map(({ at }) => Date.parse(at));
  const gaps = starts.slice(1).map((ms, index) => ms - starts[index]);
  const stepMs = history.step_ms ?? (gaps.length > 0 ? Math.min(...gaps) : SHORTEST_STEP_MS);
  const steps = history.points.map(({ value }, index) => ({ from: starts[index], to: starts[index] + stepMs, value }));
  // The step that holds the onset begins there, or a fault would seem to come before its release.
  const onset = Date.parse(started_at);
  const mixed = steps.findIndex(({ from, to }) => from <= onset && onset < to);
  if (mixed > 0 && steps[mixed - 1].to === steps[mixed].from) steps[mixed - 1].to = steps[mixed].from = onset;
  return steps;
}

/**
 * @param {(TimeRange & {value: number})[]} steps
 * @param {(ms: number) => number} x
 * @param {(value: number) => number} y
 * @param {string} label
 * @returns {SVGElement} a line that breaks where one step does not meet the next
 */
export function stepPlot(steps, x, y, label) {
  let [line, area] = ["", ""];
  steps.forEach(({ from, to, value }, index) => {
    const joined = steps[index - 1]?.to === from;
    line += `${joined ? "V" : `M${x(from)},`}${y(value)}H${x(to)}`;
    area += `${joined ? "" : `M${x(from)},100`}V${y(value)}H${x(to)}`;
    if (steps[index + 1]?.from !== to) area += "V100Z";
  });
  return svg(
    "svg",
    { class: "plot", viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": label },
    svg("path", { class: "area", d: area }),
    svg("path", { class: "line", d: line }),
  );
}

/**
 * Lets the pointer and the arrow keys read a plot. The value takes the place of the text in `reading`.
 * @param {HTMLElement} element
 * @param {object} plot
 * @param {HTMLElement} plot.field
 * @param {HTMLElement} plot.reading
 * @param {string} plot.label
 * @param {(TimeRange & {value: number})[]} plot.steps
 * @param {TimeRange} plot.range
 * @param {(value: number) => string} plot.format
 * @returns {void}
 */
export function readSteps(element, { field, reading, label, steps, range, format }) {
  const rest = reading.textContent;
  follow(element, field, (share) => {
    field.style.setProperty("--reading", share === undefined ? null : `${share * 100}%`);
    if (share === undefined) return void fill(reading, rest);
    const ms = range.from + share * (range.to - range.from);
    const step = steps.findLast(({ from, to }) => from <= ms && ms <= to);
    fill(reading, `${label} at ${moment(step?.from ?? ms)}: `, h("b", {}, step ? format(step.value) : "no data"));
  });
}

/**
 * @param {TimeRange} range
 * @param {number[]} shares of the range
 * @returns {HTMLElement} the times there, each with its date unless the one before has the same
 */
export function clockAxis({ from, to }, shares) {
  const times = shares.map((share) => from + share * (to - from));
  const labels = times.map((ms, index) => (index > 0 ? momentAfter(ms, times[index - 1]) : moment(ms)));
  return h(
    "div",
    { class: "clock" },
    labels.map((label) => h("span", {}, label)),
  );
}

/**
 * @param {Incident} incident
 * @param {string} label
 * @param {{small?: boolean}} [size] a small one has no axis, and cannot be read off
 * @returns {Child} nothing if the incident has no history
 */
export function incidentPlot(incident, label, { small } = {}) {
  const { history, started_at, updated_at, ended_at } = incident;
  const steps = plottedSteps(incident);
  if (steps.length === 0) return null;
  const changes = incident.changes
    .slice(0, small ? 1 : MOST_CHANGES)
    .map((change) => ({ ms: Date.parse(change.at), change }));
  const marked = changes.map(({ ms }) => ms);
  const range = {
    from: Math.min(steps[0].from, ...marked),
    to: Math.max(steps[steps.length - 1].to, Date.parse(ended_at ?? updated_at) || 0, ...marked),
  };
  const most = Math.max(history.normal, ...steps.map(({ value }) => value)) || 1;
  /** @type {(ms: number) => number} */
  const x = (ms) => 100 * Math.max(0, Math.min(1, position(range, ms)));
  /** @type {(value: number) => number} */
  const y = (value) => 100 * (1 - value / (most * HEADROOM));
  /** @type {(value: number) => string} */
  const format = (value) => measured(history.unit, value);

  const [began, ended] = [x(Date.parse(started_at)), ended_at ? x(Date.parse(ended_at)) : 100];
  const field = h(
    "div",
    { class: "field", style: { "--labels": String(changes.length) } },
    h("i", { class: "during", style: { left: `${began}%`, width: `${ended - began}%` } }),
    stepPlot(steps, x, y, label),
    h(
      "i",
      { class: classes("normal-level", history.normal > most / 2 && "high"), style: { top: `${y(history.normal)}%` } },
      h("span", {}, `normal ${format(history.normal)}`),
    ),
    changes.map(({ ms, change }, index) =>
      h(
        "i",
        { class: classes("release", x(ms) > 50 && "late"), style: { "--at": String(x(ms)), "--nth": String(index) } },
        h("span", { title: changeName(change) }, small && change.kind !== "load" ? change.to : changeName(change)),
      ),
    ),
  );
  const axis = clockAxis(range, small ? [0, 1] : [0, 0.25, 0.5, 0.75, 1]);
  const rest = `${label}, ${history.unit === "share" ? "" : "on average "}up to ${format(most)}`;
  const reading = h("p", { class: "note" }, rest);
  const element = h("div", { class: classes("trend", small && "small") }, reading, field, axis);
  if (small) return element;
  element.tabIndex = 0;
  element.dataset.key = "plot";
  readSteps(element, { field, reading, label, steps, range, format });
  return element;
}

/**
 * @param {number[]} counts
 * @param {string} label
 * @param {number[]} [failed] how many of each count failed
 * @returns {SVGElement} a bar for each stretch of time
 */
export function bars(counts, label, failed = []) {
  const FEWEST_SLOTS = 24; // or a few bars would be as wide as boxes
  const most = largest(counts, (count) => count);
  const slots = Math.max(counts.length, FEWEST_SLOTS);
  /** @type {(index: number, height: number, name: string) => SVGElement} */
  const bar = (index, height, name) =>
    svg("rect", { class: name, x: slots - counts.length + index, y: 1 - height, width: 0.75, height });
  const props = { class: "counts", viewBox: `0 0 ${slots} 1`, preserveAspectRatio: "none", role: "img" };
  return svg(
    "svg",
    { ...props, "aria-label": label },
    counts.map((count, index) => (count > 0 ? bar(index, Math.max(0.12, count / most), "") : bar(index, 0.03, "none"))),
    failed.map((count, index) => count > 0 && bar(index, Math.max(0.06, count / most), "failed")),
  );
}

/** @type {(counts: number[], axis: Causes) => SVGElement} */
export const countBars = (counts, { from = "", step_ms }) =>
  bars(counts, `Since ${moment(from)}: up to ${plural(Math.max(...counts), "flow")} in ${duration(step_ms * 1e6)}`);
