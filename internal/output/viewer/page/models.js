// Every served model over a period: what it was asked, what it wrote, and how fast.

import { go, listAddress } from "./address.js";
import { h } from "./dom.js";
import { ABSENT, moment, number, plural } from "./format.js";
import { reportPage } from "./reportpage.js";
import { loadModels } from "./source.js";
import { Table } from "./table.js";
import { milliseconds, perhapsAbout, serviceName, shareOf, shareText, sinceCounting } from "./traffic.js";
import { bars } from "./trend.js";
import { twoLines } from "./widgets.js";

/** @typedef {Usage & {name: string, detail: string, tokens?: number[]}} ModelRow */

/** @type {(model: Model, period: TrafficPeriod) => ModelRow} */
const modelRow = (model, period) => ({
  ...model,
  name: model.model,
  detail: [...new Set(model.services.map(serviceName))].join(", "),
  tokens: model.series && sinceCounting(model.series.tokens, period),
});

/** @type {(model: Model) => ModelRow[]} */
const userRows = ({ model, services }) =>
  services.map((user) => ({
    ...user,
    name: model,
    detail: `${user.serves ? "served by" : "called by"} ${serviceName(user)}`,
  }));

/** @type {(row: ModelRow) => string} */
const keptFlowsAddress = ({ name }) => listAddress({ q: name });

/**
 * @param {string} key
 * @param {string} title
 * @param {"input_tokens" | "output_tokens"} field
 * @returns {Column<ModelRow>} with the mean of a call below the sum
 */
const tokensColumn = (key, title, field) => ({
  key,
  title,
  width: "7.5rem",
  value: (row) => row[field],
  format: number,
  sorted: field === "input_tokens",
  cell(row) {
    const mean = shareOf(row[field], row.calls - row.failed - row.calls_without_tokens);
    if (mean === null && row[field] === 0) return ABSENT;
    const sum = (row.calls_without_tokens > 0 ? "≥ " : "") + number(row[field]);
    return twoLines(perhapsAbout(row, sum), Boolean(mean) && `${number(Math.round(mean ?? 0))} a call`);
  },
});

/**
 * @param {string} key
 * @param {string} title
 * @param {"latency_ms" | "time_to_first_token_ms" | "time_per_token_ms"} field
 * @returns {Column<ModelRow>} with the 95th percentile below the median
 */
const timeColumn = (key, title, field) => ({
  key,
  title,
  width: "6rem",
  value: (row) => row[field]?.median,
  format: milliseconds,
  cell: (row) => twoLines(milliseconds(row[field]?.median), row[field] && `p95 ${milliseconds(row[field].p95)}`),
});

/** @type {Column<ModelRow>[]} */
const MODEL_COLUMNS = [
  {
    key: "model",
    title: "Model",
    width: "minmax(10rem, 2fr)",
    value: (row) => row.name,
    cell: (row) =>
      h(
        "div",
        { class: "named" },
        twoLines(h("a", { href: keptFlowsAddress(row), tabindex: -1, title: "Its kept flows" }, row.name), row.detail),
        row.tokens && row.tokens.length > 1 && bars(row.tokens, `Tokens of ${row.name}`),
      ),
  },
  {
    key: "calls",
    title: "Calls",
    width: "6rem",
    value: (row) => row.calls,
    format: number,
    cell: (row) =>
      twoLines(perhapsAbout(row, number(row.calls)), row.failed > 0 && `${shareText(row.failed / row.calls)} failed`),
  },
  tokensColumn("in", "Tokens in", "input_tokens"),
  tokensColumn("out", "Tokens out", "output_tokens"),
  timeColumn("latency", "Whole call", "latency_ms"),
  timeColumn("first", "First token", "time_to_first_token_ms"),
  timeColumn("token", "Time a token", "time_per_token_ms"),
  {
    key: "cut",
    title: "Cut answers",
    width: "5.5rem",
    value: (row) => shareOf(row.truncated, row.calls - row.failed),
    format: shareText,
  },
  {
    key: "seen",
    title: "Last seen",
    width: "5.5rem",
    value: (row) => Date.parse(row.last_seen),
    format: moment,
    cell: (row) => twoLines(moment(row.last_seen).slice(-8), moment(row.last_seen).slice(0, -9)),
  },
];

/**
 * @param {Model[]} models
 * @returns {string}
 */
function howModelsAreCounted(models) {
  const uncounted = models.reduce((sum, model) => sum + model.calls_without_tokens, 0);
  return [
    "From all spans, kept or not, by the model that answered. Times are medians, to within about 3%.",
    uncounted > 0 && `≥ marks a sum that lacks some calls: ${plural(uncounted, "call")} gave no token count.`,
    models.some(({ estimated }) => estimated) &&
      "≈ is scaled up from a sample, or is the larger of what a model's callers and its server counted.",
  ]
    .filter(Boolean)
    .join(" ");
}

/** @returns {Page} */
export function modelsPage() {
  return reportPage({
    title: "Models",
    usual: "24h",
    load: loadModels,
    table: new Table("Models", MODEL_COLUMNS, {
      rowHeight: 48,
      phone: { layout: "wrapped tall", rowHeight: 214 },
      inAddress: true,
      open: (row) => go(keptFlowsAddress(row)),
    }),
    modes: [
      ["model", "Models"],
      ["service", "By service"],
    ],
    rowsOf: (report, mode) =>
      report.models.flatMap((model) => (mode === "model" ? modelRow(model, report) : userRows(model))),
    footnoteOf: ({ models }) => howModelsAreCounted(models),
    empty: ["No model calls in this period", "A call counts if its span names a model or gives its tokens."],
  });
}
