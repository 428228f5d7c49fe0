// The list of flows. The server filters, sorts and pages it.

import { flowAddress, go, listAddress, LIVE, readAddress, updateAddress } from "./address.js";
import { keepFresh } from "./connection.js";
import { fill, h, redraw } from "./dom.js";
import { causeChip, facetMenu, timeMenu } from "./filters.js";
import { duration, number, plural, wholeMoment, words } from "./format.js";
import { recallAdvice } from "./recall.js";
import { pastedTrace } from "./search.js";
import { loadListing } from "./source.js";
import { Table } from "./table.js";
import { badge, button, emptyState, findingTone, isRoutine, readingNote, sentence, twoLines } from "./widgets.js";

const PAGE_ROWS = 100;
const FACETS = /** @type {const} */ (["service", "version", "reason", "finding", "gap"]);
export const FILTER_KEYS = /** @type {const} */ ([...FACETS, "cause", "group", "since", "until"]);
export const QUERY_KEYS = /** @type {const} */ ([...FILTER_KEYS, "q", "sort", "order"]);

/** @type {Column<Row>[]} */
const LIST_COLUMNS = [
  { key: "started", title: "Started", width: "5.5rem", value: (row) => row.timestamp, cell: (row) => startedCell(row) },
  {
    key: "entrypoint",
    title: "Request",
    width: "minmax(9rem, 1fr)",
    value: (row) => row.entrypoint,
    cell: (row) => requestCell(row),
  },
  {
    key: "finding",
    title: "Finding",
    width: "minmax(16rem, 3fr)",
    value: (row) => row.headline,
    cell: (row) => findingCell(row),
  },
  { key: "reason", title: "Kept for", width: "7rem", value: (row) => row.reasons.join(", ") },
  { key: "latency", title: "Latency", width: "4.5rem", value: (row) => row.total_ms * 1e6, format: duration },
  { key: "spans", title: "Spans", width: "3.5rem", value: (row) => row.spans, format: number },
  { key: "traces", title: "Traces", width: "3.5rem", value: (row) => row.trace_ids.length, format: number },
];

/** @type {(row: FlowName, state?: AddressState) => string} */
const rowAddress = ({ id, segment }, state) => flowAddress(id, { segment, ...state });

/** @type {(row: Row) => HTMLElement} */
const startedCell = (row) => {
  const [date, time] = wholeMoment(row.timestamp).split(" ");
  return twoLines(time, date);
};

/** @type {(row: Row) => HTMLElement} */
const requestCell = (row) =>
  twoLines(h("a", { href: rowAddress(row), tabindex: -1 }, row.entrypoint || row.id), row.service);

/** @type {(row: Row) => HTMLElement} */
const findingCell = (row) =>
  twoLines(sentence(row.headline), [
    row.gaps.map((kind) => badge(words(kind), "doubt", "A gap")),
    row.findings.filter((code) => !isRoutine(code)).map((code) => badge(words(code), findingTone(code))),
  ]);

/** @type {(rows: Row[]) => string} */
const identities = (rows) => rows.map((row) => [row.id, row.segment, row.revision]).join();

/** @returns {Page} */
export function listPage() {
  const address = readAddress();
  /** @type {Query} */
  const query = Object.fromEntries(QUERY_KEYS.map((key) => [key, address[key] ?? ""]));
  const table = new Table("Flows", LIST_COLUMNS, {
    rowHeight: 56,
    phone: { layout: "stacked", rowHeight: 96 },
    open: (row) => go(rowAddress(row)),
    painted: (_, end) => end > rows.length - PAGE_ROWS / 4 && void more(),
    sort: (column, descending) => change({ sort: column.key, order: descending ? "desc" : "asc" }),
  });
  const sortedBy = LIST_COLUMNS.find((column) => column.key === query.sort);
  table.showOrder(sortedBy, query.order ? query.order === "desc" : Boolean(sortedBy?.format));
  query.order ||= sortedBy ? (sortedBy.format ? "desc" : "asc") : "";

  const controls = [
    timeMenu(query, change),
    ...FACETS.map((facet) => facetMenu(facet, query, change)),
    causeChip("cause", query, change),
    causeChip("group", query, change),
  ];
  const count = h("span", { class: "note push", role: "status" });
  const notice = h("div");
  const news = button("", () => void refresh(true).then(() => table.list.element.focus()));
  news.classList.add("news");
  news.hidden = true;
  /** @type {Row[]} */
  let rows = [];
  /** @type {Listing | undefined} the first page, as it was when the rows were drawn */
  let drawn;
  /** @type {string | undefined} */
  let next;
  /** @type {Promise<void> | undefined} */
  let loadingMore;
  let paused = false;
  let turn = 0;

  /**
   * @param {Query} changes
   * @returns {void}
   */
  function change(changes) {
    Object.assign(query, changes);
    updateAddress(/** @type {Record<string, string>} */ (changes));
    drawn = next = undefined;
    void refresh();
  }

  /** @type {() => boolean} Rows do not move while somebody is looking at a certain one. */
  const inUse = () =>
    paused || table.list.element.scrollTop > 0 || table.list.element.matches(":hover, :focus-visible");

  /**
   * @param {boolean} [asked]
   * @returns {Promise<void>}
   */
  async function refresh(asked) {
    const mine = ++turn;
    try {
      const listing = await loadListing({ ...query, limit: String(PAGE_ROWS) });
      if (mine !== turn) return;
      const moved =
        !drawn || drawn.matched !== listing.matched || identities(drawn.flows) !== identities(listing.flows);
      if (!drawn || asked || (moved && (rows.length === 0 || !inUse()))) draw(listing);
      else if (moved) {
        const added = listing.matched - drawn.matched;
        fill(news, added > 0 ? `Show ${plural(added, "new flow")}` : "Show changes").hidden = false;
      }
      controls.forEach((control) => control.show?.(listing));
      const { matched, held, status } = listing;
      fill(count, plural(matched, "flow"), matched < held && ` of ${number(held)}`, readingNote(status));
      const reasons = [rows.length === 0, held > 0, status?.reading, status?.horizon, query.q];
      redraw(notice, reasons, () => rows.length === 0 && whyNoFlows(listing, query.q ?? ""));
    } catch (error) {
      if (mine !== turn || drawn) return; // the notice of trouble speaks for rows that are only old
      table.element.hidden = news.hidden = true;
      fill(count);
      const { message } = /** @type {Error} */ (error);
      redraw(notice, message, () => emptyState("The flows cannot be listed", message, allFlowsLink()));
    }
  }

  /**
   * @param {Listing} listing
   * @returns {void}
   */
  function draw(listing) {
    [drawn, rows, next] = [listing, listing.flows, listing.next];
    news.hidden = true;
    table.element.hidden = rows.length === 0;
    table.list.element.scrollTop = 0;
    table.setRows(rows);
  }

  /** @returns {Promise<void>} */
  async function more() {
    if (!next) return;
    const cursor = next;
    await (loadingMore ??= loadListing({ ...query, cursor, limit: String(PAGE_ROWS) })
      .then((listing) => {
        if (cursor !== next) return;
        [rows, next] = [[...rows, ...listing.flows], listing.next];
        table.setRows(rows);
      })
      .catch(() => {}) // the notice of trouble says so, and the next scroll tries again
      .finally(() => (loadingMore = undefined)));
  }

  const pause = button("Pause", () => {
    paused = !paused;
    fill(pause, paused ? "Resume" : "Pause");
  });
  const filters = controls.map((control) => control.element);
  const toolbar = h("div", { class: "toolbar" }, filters, h("span", { class: "tally" }, count, LIVE && pause));
  return {
    title: "Flows",
    element: h("main", { class: "list-page" }, toolbar, h("div", { class: "anchor" }, news), table.element, notice),
    placeholder: "Search, or paste a trace id",
    mounted: (left) => void keepFresh(left, refresh),
    focus: () => table.list.element.focus(),
    search: (q) => change({ q }),
    trail: {
      name: "Flows",
      flows: () => rows,
      more,
      addressOf: rowAddress,
      point: (index) => (table.list.cursor = index),
    },
  };
}

/**
 * @param {Listing} listing
 * @param {string} text that was searched for
 * @returns {HTMLElement}
 */
function whyNoFlows({ held, status, recall }, text) {
  const trace = pastedTrace(text);
  if (trace && (status?.reading || status?.horizon)) {
    const link = h("a", { class: "button", href: flowAddress(trace) }, "Search the evidence topic");
    return emptyState(
      "No listed flow has that trace",
      "It may be older than this list.",
      link,
      recallAdvice(trace, recall),
    );
  }
  if (trace && recall) {
    return emptyState(
      "No kept flow has that trace",
      "A request is listed only if a policy keeps it.",
      recallAdvice(trace, recall),
    );
  }
  if (status?.reading) return emptyState("Nothing so far", "The evidence topic is still being read.");
  if (held > 0) return emptyState("No flow matches", "Clear the search or a filter to see more.", allFlowsLink());
  return noFlowsYet();
}

/** @type {() => HTMLElement} */
const allFlowsLink = () => h("a", { class: "button", href: listAddress() }, "Show all flows");

/** @type {() => HTMLElement} */
export const noFlowsYet = () =>
  LIVE
    ? emptyState(
        "No flows yet",
        "A request appears here some seconds after its last span, if a sampling policy keeps it. The defaults keep those that fail or are slow.",
      )
    : emptyState("No flows", "The input had no packets. With --keep-all, assemble keeps every flow.");
