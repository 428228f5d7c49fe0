// One incident: how it differs from normal, where, after which change, and the flows that show it.

import { HOME_ADDRESS, incidentAddress, listAddress, LIVE, sectionAddress } from "./address.js";
import { keepFresh } from "./connection.js";
import { fill, h, redraw } from "./dom.js";
import { exampleAddress, examplesCard, findExamples } from "./examples.js";
import { elapsed, inReadersZone, moment, number, plural, words, zoneName } from "./format.js";
import {
  changeVerb,
  exampleLink,
  figuresAge,
  gist,
  incidentFigures,
  incidentPeriod,
  incidentSummary,
  incidentTitle,
  measureName,
  normalToNow,
  nowName,
  onlyOn,
  onlyWhere,
  severityBadges,
  stateBadge,
  suspicion,
} from "./incident.js";
import { serviceMap } from "./servicemap.js";
import { loadIncident, loadIncidents } from "./source.js";
import { changeName, incidentPlot } from "./trend.js";
import { badge, card, emptyState, figures, note, properties, remark, retitle } from "./widgets.js";

/**
 * @param {string} id
 * @returns {Page}
 */
export function incidentPage(id) {
  /** @type {Incident | undefined} */
  let incident;
  let gone = false;
  /** @type {Status | undefined} that of the incidents topic */
  let status;
  /** @type {Map<string, import("./examples.js").Example>} */
  const found = new Map();
  const [heading, plot, examples, map, suspects, facts] = Array.from({ length: 6 }, () => h("div", { class: "stack" }));
  const doubts = h("div", { class: "anchor", role: "status" });
  const sheet = h(
    "div",
    { class: "sheet stack centred" },
    heading,
    h("div", { class: "two-columns level" }, plot, suspects),
    map,
    h("div", { class: "two-columns" }, examples, facts),
  );
  const element = h("main", { class: "scrolling", tabindex: -1 });

  /** @returns {void} */
  function draw() {
    const it = incident;
    if (!it) return;
    if (!sheet.parentNode) fill(element, doubts, sheet);
    retitle(page, incidentTitle(it));
    redraw(doubts, [gone, status?.stalled, it.revision], () => incidentDoubt(it, gone, status));
    redraw(heading, it.revision, () => incidentHeading(it));
    redraw(plot, it.revision, () => {
      const chart = incidentPlot(it, measureName(it.suspects[0]));
      return h("section", { class: "card" }, figures(incidentFigures(it)), figuresAge(it), chart);
    });
    if (!examples.querySelector(".entry:hover")) {
      const causes = it.suspects.map(({ fingerprint }) => fingerprint);
      redraw(examples, [it.examples, found.size, causes], () => examplesCard(it, found));
    }
    const places = it.suspects.map(({ service, operation, peer }) => [service, operation, peer]);
    redraw(map, [it.calls, places], () => card("Where", serviceMap(it)));
    redraw(suspects, it.revision, () =>
      card(
        "Suspects",
        it.suspects.map((_, index) => suspectClaim(it, index)),
      ),
    );
    redraw(facts, it.revision, () => factCards(it));
  }

  /** @returns {Promise<void>} */
  async function refreshIncident() {
    try {
      incident = await loadIncident(id);
      gone = false;
    } catch (error) {
      const { message, cause } = /** @type {Error} */ (error);
      gone = cause === 404;
      if (!incident) redraw(element, message, () => emptyState("This incident cannot be shown", message));
    }
    draw();
  }

  /**
   * Where a request fails, the notice of trouble says so.
   * @returns {Promise<void>}
   */
  async function refreshTheRest() {
    if (LIVE) status = (await loadIncidents(0).catch(() => undefined))?.status;
    if (incident) await findExamples(incident, found).catch(() => {});
    draw();
  }

  /** @type {Page} */
  const page = {
    title: "Incident",
    element,
    placeholder: "Search, or paste a trace id",
    async mounted(left) {
      await new Promise((loaded) => void keepFresh(left, () => refreshIncident().then(loaded)));
      void keepFresh(left, refreshTheRest);
    },
    trail: {
      name: "Incident",
      flows: () => (incident?.examples ?? []).map((id) => ({ id: found.get(id)?.row.id ?? id })),
      addressOf(flow) {
        const example = [...found.values()].find(({ row }) => row.id === flow.id);
        return incident ? exampleAddress(incident, flow.id, example) : HOME_ADDRESS;
      },
    },
  };
  return page;
}

/**
 * @param {Incident} incident
 * @param {boolean} gone
 * @param {Status} [status]
 * @returns {Child} why the incident may no longer be as it is shown
 */
function incidentDoubt({ state, updated_at }, gone, status) {
  const asOf = ` This is how it stood at ${moment(updated_at)}.`;
  if (gone) return remark("doubt", h("strong", {}, "This incident is no longer on the topic."), asOf);
  if (state !== "open" || !status?.stalled) return null;
  return remark("doubt", h("strong", {}, `${inReadersZone(status.stalled)}.`), asOf);
}

/** @type {(incident: Incident) => Child} */
const incidentHeading = (incident) => [
  h(
    "p",
    { class: "links note" },
    h("a", { class: "crumb", href: HOME_ADDRESS, "data-key": "home" }, "Overview"),
    stateBadge(incident),
    incidentPeriod(incident),
    severityBadges(incident),
  ),
  h(
    "div",
    { class: "links" },
    h("h1", { class: "incident-title" }, gist(incident)),
    exampleLink(incident, { class: "button push" }),
  ),
  h("p", { class: "lede" }, incidentSummary(incident)),
  incident.follows &&
    h(
      "p",
      { class: "note" },
      "The fault of ",
      h("a", { href: incidentAddress(incident.follows), "data-key": "follows" }, "an earlier incident"),
      " has returned.",
    ),
];

/**
 * @param {Incident} incident
 * @param {number} index
 * @returns {HTMLElement}
 */
function suspectClaim(incident, index) {
  const suspect = incident.suspects[index];
  const { kind, service, fingerprint, kept } = suspect;
  const traffic = {
    href: sectionAddress("services", { service, environment: incident.environment }),
    "data-key": `service-${index}`,
  };
  const flows = { href: listAddress({ cause: fingerprint }), "data-key": `suspect-${index}` };
  return h(
    "div",
    { class: "suspect-claim" },
    h("p", {}, badge(`${index + 1}. ${words(kind)}`, index === 0 ? "bad" : "warn"), " ", suspicion(suspect)),
    properties([
      [nowName(incident, suspect), normalToNow(incident, suspect)],
      ["Service", LIVE ? h("a", traffic, service) : service],
      ["Noticed by", suspect.caller],
      [suspect.caller ? "Reached at" : "Calls", suspect.peer],
      ["Only on", onlyOn(suspect).join(", ")],
      ["Only where", onlyWhere(suspect).join("; ")],
      ["Kept flows", fingerprint && kind !== "silent" && h("a", flows, kept > 0 ? plural(kept, "flow") : "Search")],
    ]),
  );
}

/** @type {(incident: Incident) => Child} */
const factCards = ({ changes, entrypoints, estimated, started_at, detected_at, ended_at, id }) => [
  changes.length > 0 &&
    card(
      "What changed",
      properties(changes.map((change) => [`${changeVerb(change)} at ${moment(change.at)}`, changeName(change)])),
      note("A change that coincided need not be the cause."),
    ),
  entrypoints.length > 0 &&
    card(
      estimated ? "Requests affected, estimated from a sample" : "Requests affected",
      properties(entrypoints.map(({ service, name, flows }) => [number(flows), `${name} in ${service}`])),
    ),
  card(
    "Incident",
    properties([
      ["Started", moment(started_at)],
      ["Detected", `${elapsed(Date.parse(detected_at) - Date.parse(started_at))} later`],
      ["Ended", ended_at && moment(ended_at)],
      ["Times are in", `your zone, ${zoneName(started_at)}`],
      ["Id", h("span", { class: "id" }, id)],
    ]),
  ),
];
