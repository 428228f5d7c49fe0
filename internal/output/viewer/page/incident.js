// The parts of an incident that the first page and its own page both show.

import { blameAddress } from "./address.js";
import { h } from "./dom.js";
import { elapsed, inReadersZone, moment, number, words } from "./format.js";
import { changeName, measured } from "./trend.js";
import { badge, sentence } from "./widgets.js";

/** @type {Record<string, string | undefined>} */
const MEASURES = {
  failures: "Requests that fail",
  self_time: "Own time",
  network: "Time on the network",
  queue_wait: "Wait in the queue",
  time_to_first_token: "Time to first token",
  time_per_token: "Time a token",
  shape: "Requests with other calls",
  calls: "Calls made",
  device: "Requests on a troubled GPU",
  input_tokens: "Input tokens a call",
  output_tokens: "Output tokens a call",
  truncated: "Answers that are cut",
  documents: "Retrievals with no documents",
  cache_hits: "Cache hits",
  log_sites: "Requests that log differently",
  traffic: "Requests served",
};

/** @type {Record<string, string | undefined>} */
const ENDINGS = {
  recovered: "Recovered",
  became_normal: "Became normal",
  no_traffic: "No more traffic",
  merged: "Merged",
};

/** @type {(suspect: Suspect) => string} */
export const measureName = ({ measure }) => MEASURES[measure] ?? words(measure);

/**
 * Incidents from before severities have no `latest` or `failed`, and the server writes 0 for them.
 * @param {Incident} incident
 * @returns {boolean}
 */
const isCurrent = ({ severity }) => Boolean(severity);

/** @type {(incident: Incident) => boolean} */
const showsLatest = (incident) => incident.state === "open" && isCurrent(incident);

/**
 * @param {Incident} incident
 * @returns {string} the few words to take in first: who, and what is or was wrong. Names stand in backticks.
 */
function gistText({ state, suspects }) {
  const [{ kind, measure, service, caller, peer, error_type, normal, now }] = suspects;
  /** @type {(present: string, past: string) => string} */
  const verb = (present, past) => (state === "open" ? present : past);
  const [is, are, has, makes] = [verb("is", "was"), verb("are", "were"), verb("has", "had"), verb("makes", "made")];
  /** @type {(name: string) => string} */
  const quoted = (name) => `\`${name.replaceAll("`", "'")}\``;
  const [name, model] = [quoted(service), quoted(peer || service)];
  if (kind === "errors") return `${name} ${verb("fails", "failed")}${error_type ? ` with ${quoted(error_type)}` : ""}`;
  if (kind === "device") return `${name} ${has} a troubled GPU${error_type ? `: ${error_type}` : ""}`;
  if (kind === "silent") return `${name} ${is} silent`;
  const [size, frequency] = now > normal ? ["longer", "more"] : ["shorter", "less"];
  /** @type {Record<string, string | undefined>} */
  const byMeasure = {
    network: `Calls to ${name} ${are} slow`,
    queue_wait: `${name} ${is} behind on its queue`,
    time_per_token: `${model} ${verb("writes", "wrote")} slowly`,
    time_to_first_token: `${model} ${is} slow to begin its answers`,
    input_tokens: `${model} ${verb("gets", "got")} ${size} prompts`,
    output_tokens: `${model} ${verb("gives", "gave")} ${size} answers`,
    truncated: `Answers of ${model} ${are} cut short`,
    documents: `${name} ${verb("finds", "found")} no documents`,
    cache_hits: `${name} ${verb("hits", "hit")} its cache ${frequency} often`,
    log_sites: `${name} ${verb("takes", "took")} another path through its code`,
    calls: `${name} ${makes} ${now > normal ? "more" : "fewer"} calls than usual`,
    shape: `${name} ${makes} other calls than usual`,
  };
  // With a caller, the peer is the service's own address.
  const slow = peer && !caller ? `${name} ${verb("waits", "waited")} for ${quoted(peer)}` : `${name} ${is} slow`;
  return byMeasure[measure] ?? (kind === "slow" ? slow : `${name} ${verb("has changed", "changed")}`);
}

/** @type {(incident: Incident) => Child} */
export const gist = (incident) => sentence(gistText(incident));

/**
 * @param {Incident} incident
 * @returns {string} that tells its tab from those of other incidents
 */
export function incidentTitle(incident) {
  const { state, resolution = "", environment, started_at } = incident;
  const what = gistText(incident).replaceAll("`", "") + (environment ? ` (${environment})` : "");
  return `${state === "open" ? "" : `${ENDINGS[resolution] ?? "Closed"}: `}${what}, from ${moment(started_at)}`;
}

/** @type {(suspect: Suspect) => Child} */
export const suspicion = ({ summary }) => sentence(summary.replace(/^the /, "The "));

/** @type {(incident: Incident) => Child} */
export const incidentSummary = ({ summary, started_at, ended_at, updated_at, changes }) =>
  sentence(inReadersZone(summary, [started_at, ended_at, ...changes.map(({ at }) => at), updated_at]));

/** @type {(incident: Incident, props: Props) => Child} a link to the blamed span of its first example */
export const exampleLink = ({ id, examples, suspects }, props) =>
  examples.length > 0 &&
  h(
    "a",
    { ...props, href: blameAddress({ id: examples[0] }, suspects[0].fingerprint), "data-key": `example-${id}` },
    "Open an example",
  );

/** @type {(incident: Incident) => "warn" | "bad"} red is for what users suffer from */
export const incidentTone = ({ severity }) => (severity === "notice" ? "warn" : "bad");

/** @type {(incident: Incident) => HTMLElement} */
export const stateBadge = (incident) =>
  incident.state === "open"
    ? badge("Open", `${incidentTone(incident)} solid`)
    : badge(ENDINGS[incident.resolution ?? ""] ?? "Closed", incident.resolution === "recovered" ? "good" : "plain");

/** @type {(incident: Incident) => Child} */
export const severityBadges = ({ severity, environment }) => [
  severity === "page" && badge("Page", "bad", "Users suffer"),
  severity === "notice" && badge("Notice", "warn", "Users do not suffer"),
  environment && badge(environment, "plain", "The environment"),
];

/**
 * @param {Incident} incident
 * @returns {string} to stand after its state, and so with the end first
 */
export function incidentPeriod({ started_at, ended_at }) {
  if (!ended_at) return `since ${moment(started_at)}`;
  const length = elapsed(Date.parse(ended_at) - Date.parse(started_at));
  return `ended ${moment(ended_at)}, ${length} after it began at ${moment(started_at)}`;
}

/** @type {(incident: Incident, count?: number) => string} */
export const sufferers = ({ flows, estimated }, count = flows) =>
  (estimated && count > 0 ? "about " : "") + number(count);

/**
 * @param {Incident} incident
 * @param {Suspect} suspect
 * @returns {HTMLElement} an open incident's latest figure, or the whole of a closed one's
 */
export function normalToNow(incident, { unit, normal, now, latest = now }) {
  const value = showsLatest(incident) ? latest : now;
  return h(
    "span",
    {},
    h("span", { class: "note" }, `${measured(unit, normal)} → `),
    h("b", { class: "worse" }, measured(unit, value)),
  );
}

/** @type {(incident: Incident, suspect: Suspect) => string} says which figure `normalToNow` gives */
export const nowName = (incident, suspect) => measureName(suspect) + (showsLatest(incident) ? ", lately" : "");

/** @type {(suspect: Suspect) => string[]} the pods, hosts and versions that alone are affected */
export const onlyOn = ({ pods = [], hosts = [], versions = [] }) => [...pods, ...hosts, ...versions];

/** @type {(suspect: Suspect) => string[]} what the affected requests share */
export const onlyWhere = ({ only = [] }) =>
  only.map(({ key, values }) => `${key.replace(/^feature_flag\./, "flag ")} is ${values.join(" or ")}`);

/** @type {(change: Change) => string} */
export const changeVerb = ({ kind }) =>
  kind === "load" ? "Load rose" : kind === "model" ? "Model changed" : "Released";

/**
 * @param {Incident} incident
 * @returns {[string, Child][]} what somebody who was paged asks first: how bad, for how many, and what changed
 */
export function incidentFigures(incident) {
  const [suspect] = incident.suspects;
  const [change] = incident.changes;
  const only = onlyOn(suspect);
  /** @type {[string, Child][]} */
  const all = [
    [nowName(incident, suspect), normalToNow(incident, suspect)],
    ["Requests affected", sufferers(incident)],
    ["Failed for their user", isCurrent(incident) && sufferers(incident, incident.failed ?? 0)],
    [change ? `${changeVerb(change)} at ${moment(change.at)}` : "", change && changeName(change)],
    ["Only on", only.slice(0, 2).join(", ") + (only.length > 2 ? ` and ${only.length - 2} more` : "")],
    ["Only where", onlyWhere(suspect)[0]],
  ];
  return all.filter(([, value]) => value);
}

/** @type {(incident: Incident) => Child} an open incident's figures are revised only now and then */
export const figuresAge = ({ state, updated_at }) =>
  state === "open" && h("p", { class: "note as-of" }, `Figures as of ${moment(updated_at)}`);
