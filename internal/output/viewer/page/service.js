// One service: its requests over a period, its entrypoints, and its last two versions against each other.

import { listAddress, readAddress, sectionAddress } from "./address.js";
import { position } from "./axis.js";
import { keepFresh } from "./connection.js";
import { classes, fill, h, redraw } from "./dom.js";
import { largest } from "./flow.js";
import { ABSENT, fromTo, moment, number, plural, rate } from "./format.js";
import { loadServices, loadVersions } from "./source.js";
import { fixedTable, Table } from "./table.js";
import {
  ACTIVITY_COLUMNS,
  ACTIVITY_ON_A_PHONE,
  besideNormal,
  howServicesAreCounted,
  milliseconds,
  perhapsAbout,
  periodReport,
  REQUEST_FIGURES,
  serviceName,
  shareOf,
  shareText,
} from "./traffic.js";
import { clockAxis, measured, readSteps, stepPlot } from "./trend.js";
import { badge, card, emptyState, figures, note } from "./widgets.js";

const VERSIONS_POLL_MS = 60_000;
/** SDKs send spans in batches, so a step that has just begun would look like a drop in traffic. */
const SPANS_ON_THEIR_WAY_MS = 20_000;

/** @type {Record<string, string | undefined>} */
const COMPARED = {
  failures: "Failures",
  latency_median: "Median",
  latency_p95: "95th percentile",
  calls: "Calls a request",
  input_tokens: "Tokens in",
  output_tokens: "Tokens out",
  time_to_first_token: "Time to first token",
  time_per_token: "Time a token",
  truncated: "Cut answers",
};

/**
 * @param {string} service
 * @param {string} [environment]
 * @returns {Page}
 */
export function servicePage(service, environment = "") {
  const [activity, versions] = [h("div", { class: "stack" }), h("div", { class: "stack" })];
  /** @type {Column<Activity & {name: string}>} */
  const name = { key: "name", title: "Entrypoint", width: "minmax(10rem, 2fr)", value: (row) => row.name };
  const table = new Table("Entrypoints", [name, ...ACTIVITY_COLUMNS], {
    rowHeight: 48,
    phone: ACTIVITY_ON_A_PHONE,
    inAddress: true,
  });
  const entrypoints = card("Entrypoints", table.element);
  const footnote = h("p", { class: "note" });
  const flows = h("a", { class: "button" }, "Kept flows");

  /** @type {(report: ServicesReport | undefined) => void} */
  const draw = (report) => {
    const own = report?.services.find((each) => (each.environment ?? "") === environment);
    redraw(activity, report ?? "", () => report && (own ? activityCard(own, report) : notSeen(report)));
    entrypoints.hidden = !own?.entrypoints;
    table.refreshRows(own?.entrypoints ?? [], (row) => row.name);
    fill(footnote, report && own && howServicesAreCounted(report));
    const { since, until } = readAddress();
    flows.href = listAddress({ service, since: since ?? (until ? "" : "1h"), until });
  };
  const period = periodReport("1h", (query) => loadServices({ ...query, service, environment }), draw);
  draw(undefined);

  const refreshVersions = async () => {
    const comparison = await loadVersions({ service, environment }).catch(() => undefined); // the notice of trouble says so
    if (comparison) redraw(versions, { ...comparison, to: "" }, () => versionsComparison(comparison));
  };
  const title = serviceName({ service, environment });
  const heading = h(
    "div",
    { class: "title" },
    h("a", { class: "crumb", href: sectionAddress("services") }, "Services"),
    h("h1", { class: "clip" }, title),
    h("div", { class: "links push" }, period.covered, period.menu, flows),
  );
  const sheet = h(
    "div",
    { class: "sheet stack centred" },
    heading,
    period.notice,
    activity,
    entrypoints,
    versions,
    footnote,
  );
  return {
    title,
    element: h("main", { class: "scrolling", tabindex: -1 }, sheet),
    placeholder: "Search, or paste a trace id",
    mounted(left) {
      period.mounted(left);
      void keepFresh(left, refreshVersions, VERSIONS_POLL_MS);
    },
  };
}

/**
 * @param {ServicesReport} report
 * @returns {HTMLElement}
 */
function notSeen({ services }) {
  const elsewhere = services.map(({ service, environment }) =>
    h("a", { href: sectionAddress("services", { service, environment }) }, serviceName({ service, environment })),
  );
  const why = elsewhere.length > 0 ? "It was seen in other environments." : "Choose a longer one.";
  return emptyState("No span of this service in this period", why, elsewhere);
}

/**
 * @param {Service} service
 * @param {TrafficPeriod} period
 * @returns {HTMLElement}
 */
function activityCard(service, period) {
  const { series } = service;
  return h(
    "section",
    { class: "card" },
    figures([
      ["Requests", perhapsAbout(service, number(service.requests))],
      ...REQUEST_FIGURES.map(
        (figure) => /** @type {[string, Child]} */ ([figure.title, besideNormal(service, figure)]),
      ),
      ["Last seen", moment(service.last_seen)],
    ]),
    series &&
      service.requests > 0 &&
      h(
        "div",
        { class: "plots" },
        periodPlot(period, "Rate", "info", rate, (index, seconds) => series.requests[index] / seconds),
        periodPlot(period, "Failures", "bad", shareText, (index) =>
          shareOf(series.failed[index], series.requests[index]),
        ),
        periodPlot(period, "Mean latency", "info", milliseconds, (index) => series.mean_ms[index] || null),
      ),
  );
}

/**
 * @param {TrafficPeriod} period
 * @param {string} label
 * @param {Tone} tone
 * @param {(value: number) => string} format
 * @param {(index: number, seconds: number) => number | null} valueAt that of a step, which lasted so long
 * @returns {HTMLElement}
 */
function periodPlot(period, label, tone, format, valueAt) {
  const [start, end] = [Date.parse(period.from), Date.parse(period.to)];
  const range = { from: Date.parse(period.counted_from ?? period.from), to: end };
  const steps = Array.from({ length: Math.ceil((end - start) / period.step_ms) }).flatMap((_, index) => {
    const from = Math.max(range.from, start + index * period.step_ms);
    const to = Math.min(end, start + (index + 1) * period.step_ms);
    const justBegun = to === end && from > range.from && to - from < SPANS_ON_THEIR_WAY_MS;
    const value = to > from && !justBegun ? valueAt(index, Math.max(1, (to - from) / 1000)) : null;
    return value === null ? [] : { from, to, value };
  });
  const most = largest(steps, ({ value }) => value);
  const plot = stepPlot(
    steps,
    (ms) => 100 * position(range, ms),
    (value) => 100 - (92 * value) / (most || 1),
    label,
  );
  const field = h("div", { class: "field" }, plot);
  const reading = h("p", { class: "note" }, most > 0 ? `${label}, up to ${format(most)}` : `${label}: none`);
  const element = h(
    "div",
    { class: `trend small toned ${tone}`, tabindex: 0, "data-key": label },
    reading,
    field,
    clockAxis(range, [0, 1]),
  );
  readSteps(element, { field, reading, label, steps, range, format });
  return element;
}

/**
 * @param {VersionComparison} comparison
 * @returns {HTMLElement}
 */
function versionsComparison({ before, after, rows, differences }) {
  if (!before || !after) return card("Versions", note("It has not run two versions in the last week."));
  /** @type {(version: ServiceVersion) => string} */
  const lifetime = ({ version, requests, first_seen, last_seen }) =>
    `${version} served ${plural(requests, "request")} from ${fromTo(first_seen, last_seen)}.`;
  // The whole service's measures are all listed. Of its entrypoints and models, only those that differ.
  const lines = rows
    .flatMap((row) =>
      row.measures.flatMap((measure) => (row.kind === "service" || measure.differs ? { row, measure } : [])),
    )
    .sort((a, b) => Number(b.row.kind === "service") - Number(a.row.kind === "service"));
  /** @type {(measure: ComparedMeasure, value: number | null) => string} */
  const text = ({ unit }, value) =>
    value === null ? ABSENT : unit === "ms" ? milliseconds(value) : measured(unit, value);
  /** @type {(side: "before" | "after", title: string) => Column<(typeof lines)[number]>} */
  const sideColumn = (side, title) => ({
    title,
    width: "8rem",
    value: ({ measure }) => measure[side],
    format: number,
    cell: ({ measure }) =>
      h("span", { class: classes(side === "after" && measure.regression && "worse") }, text(measure, measure[side])),
  });
  /** @type {(measure: ComparedMeasure) => string} */
  const verdict = ({ differs, regression }) => (regression ? "Higher" : differs ? "Lower" : "");
  return card(
    `Version ${after.version} against ${before.version}`,
    note(`${lifetime(before)} ${lifetime(after)}`),
    differences === 0 && note("Nothing differs clearly. A small change takes many requests to show."),
    fixedTable("The last two versions", lines, [
      {
        title: "Measure",
        width: "minmax(10rem, 2fr)",
        value: ({ row, measure }) => (COMPARED[measure.name] ?? measure.name) + (row.name ? `: ${row.name}` : ""),
      },
      sideColumn("before", before.version),
      sideColumn("after", after.version),
      {
        title: "Difference",
        width: "6rem",
        value: ({ measure }) => verdict(measure),
        cell: ({ measure }) => measure.differs && badge(verdict(measure), measure.regression ? "bad" : "info"),
      },
    ]),
  );
}
