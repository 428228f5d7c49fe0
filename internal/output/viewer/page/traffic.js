// What the pages of services and models share: their period, its refreshing, and the columns of requests.

import { readAddress, updateAddress } from "./address.js";
import { keepFresh } from "./connection.js";
import { classes, fill, h, redraw } from "./dom.js";
import { PERIODS, timeMenu } from "./filters.js";
import { ABSENT, duration, fromTo, moment, number, rate } from "./format.js";
import { measured } from "./trend.js";
import { emptyState, twoLines } from "./widgets.js";

export const TRAFFIC_POLL_MS = 5000;
/** A period is read again after this share of its length, as a week does not change much in five seconds. */
const REFRESH_SHARE = 1 / 10_000;
/** Fewer requests than this say nothing against normal. */
const FEWEST_REQUESTS = 20;

/** @type {[string, string][]} */
const TRAFFIC_PERIODS = [...PERIODS, ["720h", "Last 30 days"]];

/**
 * Loads the report of the period that the address names, and keeps it fresh.
 * @template {TrafficPeriod} R
 * @param {string} usual the period, if the address names none
 * @param {(query: Record<string, string>) => Promise<R>} load
 * @param {(report: R | undefined) => void} draw gets undefined while there is none for the period
 * @returns {{menu: HTMLElement, covered: HTMLElement, notice: HTMLElement, reload: () => void, mounted: Page["mounted"]}}
 */
export function periodReport(usual, load, draw) {
  const address = readAddress();
  const query = { since: address.since ?? (address.until ? "" : usual), until: address.until ?? "" };
  const [covered, notice] = [h("span", { class: "note", role: "status" }), h("div")];
  /** @type {R | undefined} */
  let report;
  let [turn, due] = [0, 0];

  /** @returns {Promise<void>} */
  async function refresh() {
    const mine = ++turn;
    try {
      const answer = await load(query);
      if (mine !== turn) return;
      report = answer;
      due = Date.now() + (Date.parse(report.to) - Date.parse(report.from)) * REFRESH_SHARE;
      redraw(notice, "", () => null);
      fill(
        covered,
        fromTo(report.counted_from ?? report.from, report.to),
        report.counted_from && " (nothing was counted before)",
      );
      draw(report);
    } catch (error) {
      if (mine !== turn || report) return; // the notice of trouble speaks for figures that are only old
      const { message } = /** @type {Error} */ (error);
      redraw(notice, message, () => emptyState("The traffic cannot be shown", message));
    }
  }

  /** @type {(changes: Query) => void} */
  const change = (changes) => {
    Object.assign(query, changes);
    updateAddress({ since: query.since === usual && !query.until ? "" : query.since, until: query.until });
    report = undefined;
    due = 0;
    fill(covered, "Loading…");
    draw(undefined);
    void refresh();
  };
  return {
    menu: timeMenu(query, change, TRAFFIC_PERIODS).element,
    covered,
    notice,
    reload: () => change({}),
    mounted(left) {
      due = 0;
      void keepFresh(left, async () => Date.now() >= due && refresh(), TRAFFIC_POLL_MS);
    },
  };
}

/**
 * @param {number[]} series
 * @param {TrafficPeriod} period
 * @returns {number[]} without the points from before counting began, which would pass for a time with no traffic
 */
export const sinceCounting = (series, { from, counted_from = from, step_ms }) =>
  series.slice(Math.floor((Date.parse(counted_from) - Date.parse(from)) / step_ms));

/** @type {(ms: Maybe<number>) => string} */
export const milliseconds = (ms) => (ms == null ? ABSENT : duration(ms * 1e6));

/** @type {(part: number, whole: number) => number | null} */
export const shareOf = (part, whole) => (whole > 0 ? part / whole : null);

/** @type {(share: Maybe<number>) => string} */
export const shareText = (share) => (share == null ? ABSENT : measured("share", share));

/** @type {(row: {estimated: boolean}, text: string) => string} */
export const perhapsAbout = ({ estimated }, text) => (estimated ? `≈ ${text}` : text);

/** @type {(service: {service: string, environment?: string}) => string} */
export const serviceName = ({ service, environment }) => (environment ? `${service} (${environment})` : service);

/** @type {(activity: Activity) => boolean} it had steady requests before, and has none */
export const isQuiet = ({ requests, normal }) => requests === 0 && (normal?.requests ?? 0) >= FEWEST_REQUESTS;

/**
 * @typedef {object} RequestFigure
 * @property {string} key
 * @property {string} title
 * @property {(requests: Requests) => Maybe<number>} value
 * @property {(value: number) => string} format
 * @property {(now: number, normal: number) => boolean} worse
 */

/** @type {RequestFigure[]} */
export const REQUEST_FIGURES = [
  { key: "rate", title: "Rate", value: (r) => r.rate, format: rate, worse: () => false },
  {
    key: "failures",
    title: "Failures",
    value: (r) => shareOf(r.failed, r.requests),
    format: shareText,
    worse: (now, normal) => now >= 0.01 && now > 2 * normal,
  },
  {
    key: "median",
    title: "Median",
    value: (r) => r.latency_ms?.median,
    format: milliseconds,
    worse: (now, normal) => now > 2 * normal && now > normal + 10,
  },
  {
    key: "p95",
    title: "95th percentile",
    value: (r) => r.latency_ms?.p95,
    format: milliseconds,
    worse: (now, normal) => now > 2 * normal && now > normal + 10,
  },
];

/**
 * @param {Activity} activity
 * @param {RequestFigure} figure
 * @returns {HTMLElement} the figure above its normal, in red if it is over twice that
 */
export function besideNormal(activity, { key, value, format, worse }) {
  const [now, normal] = [value(activity), activity.normal && value(activity.normal)];
  const enough = Math.min(activity.requests, activity.normal?.requests ?? 0) >= FEWEST_REQUESTS;
  const alarming = enough && now != null && normal != null && worse(now, normal);
  const text = now == null ? ABSENT : key === "rate" ? perhapsAbout(activity, format(now)) : format(now);
  return twoLines(
    h("span", { class: classes(alarming && "worse") }, text),
    normal != null && `normal ${format(normal)}`,
  );
}

/** @type {Column<Activity>[]} */
export const ACTIVITY_COLUMNS = [
  {
    key: "requests",
    title: "Requests",
    value: (row) => row.requests,
    format: number,
    cell: (row) => perhapsAbout(row, number(row.requests)),
    sorted: true,
  },
  ...REQUEST_FIGURES.map((figure) => ({
    ...figure,
    width: "7rem",
    cell: (/** @type {Activity} */ row) => besideNormal(row, figure),
  })),
  {
    key: "seen",
    title: "Last seen",
    width: "5.5rem",
    value: (row) => Date.parse(row.last_seen),
    format: moment,
    cell: (row) => lastSeen(row),
  },
];

/**
 * @param {Activity} row
 * @returns {HTMLElement}
 */
function lastSeen(row) {
  const [time, date] = moment(row.last_seen).split(" ").reverse();
  return twoLines(h("span", { class: classes(isQuiet(row) && "quiet") }, time), date);
}

/** On a phone each figure has its normal below it. */
export const ACTIVITY_ON_A_PHONE = { layout: "wrapped tall", rowHeight: 160 };

/** @type {(report: ServicesReport) => string} */
export const howServicesAreCounted = ({ normal, services }) =>
  "From all spans, kept or not. Medians and percentiles are estimates, within about 3%. " +
  (services.some((service) => service.normal)
    ? `Normal is ${fromTo(normal.counted_from ?? normal.from, normal.to)}. `
    : "Nothing was counted in the hours before, so there is no normal. ") +
  (services.some(({ estimated }) => estimated)
    ? "≈ is scaled up from spans that were sampled before they arrived."
    : "");
