// What the GPUs did while the flow ran.

import { axisLane, lane, place, readable, seriesLane } from "./axis.js";
import { classes, fill, h } from "./dom.js";
import { largest } from "./flow.js";
import { ABSENT, bytes, duration, number, percent } from "./format.js";
import { nsightCards } from "./nsight.js";
import { fixedTable } from "./table.js";
import { badge, card, emptyState, note, spanLink } from "./widgets.js";

/** The reasons for held-down clocks that slow no work. */
const HARMLESS_THROTTLE = ["gpu_idle", "clocks_setting", "display_clocks"];

/**
 * @param {Host} host
 * @returns {View}
 */
export function gpuView(host) {
  const { gpu } = host.flow.packet;
  const why = gpu.reason.replace(/^./, (first) => first.toUpperCase()).replace(/[^.]$/, "$&.");
  if (gpu.devices.length === 0 && !gpu.nsight) return { element: emptyState("No GPU evidence", why) };
  const caveat = "A sample describes the whole device, never one request's own cost.";
  const cards = [
    gpu.status !== "available" &&
      h("p", { class: "card verdict doubt" }, h("strong", {}, `Samples: ${gpu.status}. `), why),
    gpu.spans.length > 0 && card("Spans on a GPU", note(caveat), gpuSpansTable(host)),
    gpu.devices.map((device) => deviceCard(host, device)),
    gpu.nsight && nsightCards(host, gpu.nsight),
  ];
  return { element: h("div", { class: "sheet stack" }, cards) };
}

/** @type {(host: Host) => HTMLElement} */
const gpuSpansTable = (host) =>
  fixedTable("Spans on a GPU", host.flow.packet.gpu.spans, [
    { title: "Span", value: (use) => host.flow.byId.get(use.span)?.name, cell: (use) => spanLink(host, use.span) },
    { title: "Device", value: (use) => use.device },
    { title: "Matched by", width: "6rem", value: (use) => use.match },
    { title: "Samples", width: "5rem", value: (use) => use.samples, format: number },
    { title: "Utilisation", value: (use) => use.utilization_mean, format: percent },
    { title: "Most memory", value: (use) => use.memory_used_bytes_max, format: bytes },
    {
      title: "Remarks",
      width: "minmax(10rem, 2.5fr)",
      wholeLine: true,
      value: (use) => use.throttled?.join(),
      cell: (use) => gpuRemarks(use),
    },
  ]);

/** @type {(use: GPUSpan) => Child} */
export const gpuRemarks = ({ xid, faults = [], throttled, sample_age_ns, ambiguous, shared }) => [
  xid !== undefined && badge(`Xid ${xid}`, "bad"),
  faults.map((fault) => badge(fault, "bad")),
  throttled ? throttled.map((reason) => badge(reason, "warn")) : badge("throttling not measured", "doubt"),
  sample_age_ns !== undefined && badge(`nearest sample ${duration(sample_age_ns)} away`, "doubt"),
  ambiguous && badge("one of several devices", "doubt"),
  shared && badge("shared"),
];

/**
 * @param {Host} host
 * @param {Device} device
 * @returns {HTMLElement}
 */
function deviceCard({ flow }, device) {
  const { series } = device;
  const range = {
    from: Math.min(0, series.at(0)?.time_ns ?? 0),
    to: Math.max(1, flow.totalNs, series.at(-1)?.time_ns ?? 0),
  };
  const spans = flow.packet.gpu.spans.flatMap((use) => (use.device === device.device && flow.byId.get(use.span)) || []);
  /** @type {(span: Span) => HTMLElement} */
  const bar = (span) =>
    h("i", {
      class: "bar",
      title: span.name,
      style: { ...flow.tint(span.service), ...place(range, span.start_ns, span.total_time_ns) },
    });
  /** @type {(unit: string) => (value: Maybe<number>) => string} */
  const inUnit = (unit) => (value) => (value == null ? ABSENT : `${Math.round(value)} ${unit}`);
  const chart = h(
    "div",
    { class: "chart" },
    axisLane(range),
    lane("Its spans", spans.slice(0, 500).map(bar)),
    deviceLanes(flow, device, range, [
      readingLane(device, range, "temperature_celsius", { label: "Temperature", format: inUnit("°C"), color: 3 }),
      readingLane(device, range, "power_watts", { label: "Power", format: inUnit("W"), color: 2 }),
      readingLane(device, range, "clock_mhz", { label: "Clock", format: inUnit("MHz"), color: 5 }),
    ]),
  );
  return h("section", { class: "card" }, deviceHeading(device), chart);
}

/** @type {(device: Device) => HTMLElement} */
export const deviceHeading = ({ device, model, host, pods, simulated }) =>
  h(
    "h2",
    { class: "device" },
    device,
    simulated && badge("simulated"),
    h("span", { class: "note clip" }, [model, host, ...pods].filter(Boolean).join(" · ")),
  );

/**
 * @param {Flow} flow
 * @param {Device} device
 * @param {TimeRange} range
 * @param {Gauge[][]} [more]
 * @returns {Child} utilisation, memory and throttling
 */
export function deviceLanes(flow, device, range, more = []) {
  const capacity = largest(device.series, (point) => point.memory_total_bytes);
  const gauges = [
    readingLane(device, range, "utilization", { label: "Utilisation", format: percent, color: 0, top: 1 }),
    readingLane(device, range, "memory_used_bytes", { label: "Memory", format: bytes, color: 1, top: capacity }),
    throttleLane(flow, device, range),
    ...more,
  ];
  return readable(range, `Readings of ${device.device}`, gauges.flat());
}

/**
 * @param {Device} device
 * @param {TimeRange} range
 * @param {GPUReading} key
 * @param {Pick<Series, "label" | "format" | "color"> & {top?: number}} style
 * @returns {Gauge[]} none if the reading was never measured
 */
function readingLane({ series }, range, key, style) {
  const points = series.map((point) => ({ ns: point.time_ns, value: point[key] }));
  if (points.every((point) => point.value == null)) return [];
  const most = largest(points, (point) => point.value);
  return [seriesLane(range, { ...style, points, top: Math.max(style.top ?? 0, most) })];
}

/**
 * Each sample stands for the time that is nearer to it than to its neighbours. But one from before
 * or after the flow says nothing of the flow, unless its neighbour on that side is throttled too.
 * @param {GPUPoint[]} series
 * @param {number} flowNs
 * @returns {(TimeRange & {reasons: string[], when: string})[]}
 */
function throttledStretches(series, flowNs) {
  const reasonsOf = series.map(({ throttle = [] }) => throttle.filter((reason) => !HARMLESS_THROTTLE.includes(reason)));
  return series.flatMap(({ time_ns }, index) => {
    const reasons = reasonsOf[index];
    if (reasons.length === 0) return [];
    let [from, to] = [index - 1, index + 1].map((beside) => (time_ns + (series[beside]?.time_ns ?? time_ns)) / 2);
    if (time_ns > flowNs && !reasonsOf[index - 1]?.length) from = time_ns;
    if (time_ns < 0 && !reasonsOf[index + 1]?.length) to = time_ns;
    const when = from > flowNs ? "afterwards" : to < 0 ? "beforehand" : "";
    return { from, to, reasons, when };
  });
}

/**
 * Counters of throttled time are not in the series. They tell only whether each span was throttled.
 * @param {GPUSpan[]} uses of one device
 * @returns {Gauge[]} none if they tell that none was
 */
function throttleSummary(uses) {
  const reasons = [...new Set(uses.flatMap(({ throttled = [] }) => throttled))];
  if (reasons.length === 0 && uses.some(({ throttled }) => throttled)) return [];
  const [state, why] = reasons.length > 0 ? ["Throttled", reasons.join(", ")] : ["Throttling", "not measured"];
  return [{ element: lane([h("span", {}, state), h("span", { class: "note clip" }, why)], []), read() {} }];
}

/**
 * @param {Flow} flow
 * @param {Device} device
 * @param {TimeRange} range
 * @returns {Gauge[]} none if the device is known not to have been throttled in the range
 */
function throttleLane({ packet, totalNs }, { device, series }, range) {
  if (series.every(({ throttle }) => !throttle))
    return throttleSummary(packet.gpu.spans.filter((use) => use.device === device));
  const stretches = throttledStretches(series, totalNs).filter(({ from, to }) => from <= range.to && to >= range.from);
  if (stretches.length === 0) return [];
  const marks = stretches.map(({ from, to, when }) =>
    h("i", { class: classes("throttled", when && "faded"), style: place(range, from, to - from) }),
  );
  const [state, why] = [h("span"), h("span", { class: "note clip" })];
  /** @type {(ns?: number) => string} */
  const calm = (ns = 0) => (nearestPoint(series, ns).throttle ? "none" : "not measured");
  /** @type {Gauge["read"]} */
  const read = (ns) => {
    const meant = stretches.filter(({ from, to }) => ns === undefined || (from <= ns && ns <= to));
    const outside = meant.every(({ when }) => when) ? [...new Set(meant.map(({ when }) => when))] : [];
    fill(state, meant.length > 0 ? `Throttled ${outside.join(" and ")}`.trim() : "Throttling");
    fill(why, [...new Set(meant.flatMap(({ reasons }) => reasons))].join(", ") || calm(ns));
  };
  read(undefined);
  return [{ element: lane([state, why], marks), read }];
}

/** @type {(series: GPUPoint[], ns: number) => GPUPoint} */
const nearestPoint = (series, ns) =>
  series.reduce((best, point) => (Math.abs(point.time_ns - ns) < Math.abs(best.time_ns - ns) ? point : best));
