// Every service, or every entrypoint, over a period. And the line on the first page that says whether traffic arrives.

import { go, readAddress, sectionAddress } from "./address.js";
import { keepFresh } from "./connection.js";
import { h, redraw } from "./dom.js";
import { moment, plural, rate } from "./format.js";
import { reportPage } from "./reportpage.js";
import { loadServices } from "./source.js";
import { Table } from "./table.js";
import {
  ACTIVITY_COLUMNS,
  ACTIVITY_ON_A_PHONE,
  howServicesAreCounted,
  isQuiet,
  perhapsAbout,
  serviceName,
  shareOf,
  shareText,
  sinceCounting,
  TRAFFIC_POLL_MS,
} from "./traffic.js";
import { bars } from "./trend.js";
import { twoLines } from "./widgets.js";

/** After so long without a span, the first page says when the last one came. */
const SILENCE_MS = 2 * 60_000;

/** @typedef {Activity & {name: string, detail: string, of: Service, counts?: {all: number[], failed: number[]}}} ServiceRow */

/**
 * @param {Service} service
 * @returns {string} its page, over the same period
 */
function serviceAddress({ service, environment }) {
  const { since, until } = readAddress();
  return sectionAddress("services", { service, environment, since, until });
}

/** @type {(service: Service, period: TrafficPeriod) => ServiceRow} */
const serviceRow = (of, period) => ({
  ...of,
  name: serviceName(of),
  detail: of.versions.map(({ version }) => version).join(", "),
  of,
  counts: of.series && {
    all: sinceCounting(of.series.requests, period),
    failed: sinceCounting(of.series.failed, period),
  },
});

/** @type {(service: Service) => ServiceRow[]} */
const entrypointRows = (of) =>
  (of.entrypoints ?? []).map((entrypoint) => ({ ...entrypoint, detail: serviceName(of), of }));

/** @type {Column<ServiceRow>} */
const NAME_COLUMN = {
  key: "name",
  title: "Name",
  width: "minmax(10rem, 2fr)",
  value: (row) => row.name,
  cell: (row) =>
    h(
      "div",
      { class: "named" },
      twoLines(h("a", { href: serviceAddress(row.of), tabindex: -1 }, row.name), row.detail),
      row.counts && row.counts.all.length > 1 && bars(row.counts.all, `Requests to ${row.name}`, row.counts.failed),
    ),
};

/** @returns {Page} */
export function servicesPage() {
  return reportPage({
    title: "Services",
    usual: "1h",
    load: (query, mode) => loadServices({ ...query, entrypoints: String(mode === "entrypoint") }),
    table: new Table("Services", [NAME_COLUMN, ...ACTIVITY_COLUMNS], {
      rowHeight: 48,
      phone: ACTIVITY_ON_A_PHONE,
      inAddress: true,
      open: (/** @type {ServiceRow} */ row) => go(serviceAddress(row.of)),
    }),
    modes: [
      ["service", "Services"],
      ["entrypoint", "Entrypoints"],
    ],
    rowsOf: (report, mode) =>
      report.services.flatMap((service) =>
        mode === "service" ? serviceRow(service, report) : entrypointRows(service),
      ),
    footnoteOf: howServicesAreCounted,
    empty: ["No requests in this period", "Choose a longer one, or send spans."],
  });
}

/**
 * "No open incident" is also what a system says that gets no spans, so the first page shows the traffic beside it.
 * @param {() => void} changed called when `arriving` may have changed
 * @returns {{element: HTMLElement, arriving: boolean, mounted: Page["mounted"]}}
 */
export function trafficLine(changed) {
  const refresh = async () => {
    const report = await loadServices({ since: "15m", entrypoints: "false" }).catch(() => undefined);
    line.arriving = Boolean(report && hasRecentSpans(report));
    redraw(line.element, report ?? "", () => (report ? trafficSummary(report) : "The traffic is not known"));
    changed();
  };
  const line = {
    element: h("p", { class: "note traffic" }),
    arriving: false,
    mounted: (/** @type {AbortSignal} */ left) => void keepFresh(left, refresh, TRAFFIC_POLL_MS),
  };
  return line;
}

/** @type {(report: ServicesReport) => number} */
const lastSpanAt = ({ services }) => Math.max(0, ...services.map(({ last_seen }) => Date.parse(last_seen)));

/** @type {(report: ServicesReport) => boolean} by the server's clock */
const hasRecentSpans = (report) => Date.parse(report.to) - lastSpanAt(report) < SILENCE_MS;

/**
 * @param {ServicesReport} report
 * @returns {Child}
 */
function trafficSummary(report) {
  /** @type {(...text: Child[]) => HTMLElement} */
  const link = (...text) => h("a", { href: sectionAddress("services"), "data-key": "traffic" }, text);
  if (!hasRecentSpans(report)) {
    const last = lastSpanAt(report);
    return link(
      h(
        "b",
        { class: "quiet" },
        last > 0 ? `No span has been counted since ${moment(last)}` : "No span has been counted in the last 4 hours",
      ),
    );
  }
  const active = report.services.filter(({ spans }) => spans > 0);
  /** @type {(valueOf: (service: Service) => number) => number} */
  const sum = (valueOf) => active.reduce((total, service) => total + valueOf(service), 0);
  const failing = shareOf(
    sum(({ failed }) => failed),
    sum(({ requests }) => requests),
  );
  const estimated = active.some((service) => service.estimated);
  const quiet = report.services.filter(isQuiet).map(serviceName);
  return [
    link(
      `${plural(active.length, "service")} served `,
      h("b", {}, perhapsAbout({ estimated }, rate(sum((service) => service.rate)).replace("/", " requests/"))),
      active.length > 1 && " between them",
      ` since ${moment(report.counted_from ?? report.from)}`,
      failing !== null && [", and ", h("b", {}, shareText(failing)), " failed"],
    ),
    quiet.length > 0 &&
      h(
        "span",
        { class: "quiet" },
        ` · no requests to ${quiet.slice(0, 3).join(", ")}${quiet.length > 3 ? ` and ${quiet.length - 3} more` : ""}`,
      ),
  ];
}
