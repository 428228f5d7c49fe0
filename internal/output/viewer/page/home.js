// The first page: what is wrong now, what was wrong lately, and why flows are being kept.

import { blameAddress, incidentAddress, listAddress, LIVE, readAddress, updateAddress } from "./address.js";
import { isStale, keepFresh } from "./connection.js";
import { fill, h, redraw } from "./dom.js";
import { periodOptions, PERIODS } from "./filters.js";
import { inReadersZone, moment, number, plural, words } from "./format.js";
import {
  exampleLink,
  figuresAge,
  gist,
  incidentFigures,
  incidentPeriod,
  incidentTone,
  measureName,
  severityBadges,
  stateBadge,
  sufferers,
  suspicion,
} from "./incident.js";
import { noFlowsYet } from "./list.js";
import { trafficLine } from "./services.js";
import { loadCauses, loadIncidents } from "./source.js";
import { countBars, incidentPlot } from "./trend.js";
import { badge, button, causeName, figures, findingTone, note, readingNote, sentence, twoLines } from "./widgets.js";

const USUAL_PERIOD = "1h";
const FIRST_CLOSED = 3;
const MORE_CLOSED = 25;

/** @typedef {{open: Incident[], closed: Incident[], groups: Group[]}} Arrangement */

/** @returns {Page} */
export function homePage() {
  const { period, closed } = readAddress();
  let chosen = Boolean(period);
  let closedWanted = Math.floor(Number(closed)) > 0 ? Math.floor(Number(closed)) : FIRST_CLOSED;
  /** @type {IncidentList | Error | undefined} */
  let incidents;
  /** @type {Causes | Error | undefined} */
  let causes;
  /** @type {Arrangement} */
  let shown = { open: [], closed: [], groups: [] };

  const headline = h("h1", { class: "state", role: "status" });
  const traffic = trafficLine(() => draw());
  const [incidentsPart, causesPart] = [h("div", { class: "stack" }), h("div", { class: "stack" })];
  const count = h("span", { class: "note" });
  const menu = h(
    "select",
    { "aria-label": "Time", class: "push" },
    periodOptions([...PERIODS, ["all", "All time"]], period),
  );
  menu.value = period ?? USUAL_PERIOD;
  menu.addEventListener("change", () => {
    chosen = true;
    causes = undefined; // those of another period must not stand in for them
    updateAddress({ period: menu.value });
    void refreshCauses(true);
  });
  const news = button("", () => {
    draw(true);
    element.scrollTo(0, 0);
    focus();
  });
  news.classList.add("news");
  news.hidden = true;
  const since = () => (!LIVE || menu.value === "all" ? "" : menu.value);
  const focus = () => /** @type {HTMLElement | null} */ (element.querySelector(".entry a"))?.focus();

  /** @type {(asked?: boolean) => Promise<void>} */
  const refreshIncidents = async (asked) => {
    const limit = Math.max(shown.open.length, MORE_CLOSED) + closedWanted;
    incidents = await loadIncidents(limit).catch((error) => lastGood(incidents, error));
    draw(asked);
  };

  /** @type {(asked?: boolean) => Promise<void>} */
  const refreshCauses = async (asked) => {
    const wanted = menu.value;
    const answer = await loadCauses(since()).catch((error) => lastGood(causes, error));
    if (wanted !== menu.value) return;
    if (!chosen && since() && !(answer instanceof Error) && answer.matched === 0 && answer.held > 0) {
      menu.value = "all"; // old flows say more than an empty page
      return refreshCauses(asked);
    }
    causes = answer;
    draw(asked);
  };

  const earlier = () => {
    closedWanted += MORE_CLOSED;
    updateAddress({ closed: String(closedWanted) });
    void refreshIncidents(true);
  };

  /**
   * Under the pointer, figures change and entries keep their places.
   * @param {boolean} [asked]
   * @returns {void}
   */
  function draw(asked) {
    const [list, grouped] = [
      incidents instanceof Error ? undefined : incidents,
      causes instanceof Error ? undefined : causes,
    ];
    const all = list?.incidents ?? [];
    const wanted = {
      open: all.filter(({ state }) => state === "open"),
      closed: all.filter(({ state }) => state !== "open").slice(0, closedWanted),
      groups: grouped?.causes ?? [],
    };
    const held = !asked && element.querySelector(".entry:hover") !== null && orderOf(wanted) !== orderOf(shown);
    const next = held ? inOldPlaces(shown, all, wanted.groups) : wanted;
    const opened = wanted.open.filter(({ id }) => !shown.open.some((old) => old.id === id)).length;
    news.textContent = opened > 0 ? `Show ${plural(opened, "new incident")}` : "Show changes";
    news.classList.toggle("urgent", opened > 0);
    news.hidden = !held;

    if (incidents) stateHeadline(headline, incidents, traffic.arriving);
    fill(
      count,
      grouped && [
        plural(grouped.matched, "flow"),
        grouped.from && ` since ${moment(grouped.from)}`,
        readingNote(grouped.status),
      ],
    );
    const more = list && list.matched > list.open + next.closed.length && earlier;
    const stalled = list?.status?.stalled;
    redraw(incidentsPart, [next.open, next.closed, Boolean(more), stalled], () => [
      stalled &&
        h("p", { class: "note" }, sentence(`${inReadersZone(stalled)}. \`spanloom status\` shows what has stopped.`)),
      next.open.map(openIncident),
      closedIncidents(next.closed, more),
    ]);
    redraw(causesPart, [next.groups, grouped?.total, grouped?.status?.reading, String(causes), since()], () =>
      causes instanceof Error ? note(causes.message) : grouped && causeList(next.groups, grouped, since()),
    );
    shown = next;
  }

  const causesHeading = h(
    "div",
    { class: "section-heading" },
    h("h2", {}, "Kept flows, by cause"),
    count,
    LIVE && menu,
  );
  const element = h(
    "main",
    { class: "scrolling", tabindex: -1 },
    h("div", { class: "anchor" }, news),
    h(
      "div",
      { class: "sheet stack centred" },
      h("div", { class: "status-line" }, headline, traffic.element),
      incidentsPart,
      causesHeading,
      causesPart,
    ),
  );
  return {
    title: "Overview",
    element,
    placeholder: "Search, or paste a trace id",
    focus,
    mounted(left) {
      window.addEventListener("troublechange", () => draw(), { signal: left });
      void keepFresh(left, refreshIncidents);
      void keepFresh(left, refreshCauses);
      if (LIVE) traffic.mounted(left);
    },
  };
}

/** @type {<T>(old: T | Error | undefined, error: Error) => T | Error} what is only old is still shown */
const lastGood = (old, error) => (old === undefined || old instanceof Error ? error : old);

/** @type {(arrangement: Arrangement) => string} */
const orderOf = ({ open, closed, groups }) =>
  JSON.stringify([open.map(({ id }) => id), closed.map(({ id }) => id), groups.map((group) => group.fingerprint)]);

/**
 * @param {Arrangement} old
 * @param {Incident[]} incidents
 * @param {Group[]} groups
 * @returns {Arrangement}
 */
function inOldPlaces(old, incidents, groups) {
  /** @type {(incident: Incident) => Incident} */
  const revised = (incident) => incidents.find(({ id }) => id === incident.id) ?? incident;
  return {
    open: old.open.map(revised),
    closed: old.closed.map(revised),
    groups: old.groups.map((group) => groups.find(({ fingerprint }) => fingerprint === group.fingerprint) ?? group),
  };
}

/**
 * All is said to be well only if that is known.
 * @param {HTMLElement} element
 * @param {IncidentList | Error} list
 * @param {boolean} arriving spans are known to be arriving
 * @returns {void}
 */
function stateHeadline(element, list, arriving) {
  /** @type {[Tone, string]} */
  let state = [arriving ? "good" : "plain", "No open incident"];
  if (list instanceof Error) state = ["doubt", "Incidents cannot be read"];
  else if (isStale("incidents")) state = ["doubt", staleHeadline(list)];
  else if (list.open > 0) state = [pages(list) ? "bad" : "warn", plural(list.open, "open incident")];
  else if (list.status?.reading) state = ["doubt", "Reading incidents"];
  else if (list.status?.absent) state = ["plain", "Incidents are not being published"];
  else if (list.status?.stalled) state = ["doubt", "Incidents may be missing"];
  element.className = `state ${state[0]}`;
  if (element.textContent !== state[1]) element.textContent = state[1];
  element.hidden = !LIVE && !(list instanceof Error) && list.matched === 0;
}

/** @type {(list: IncidentList) => string} */
const staleHeadline = ({ open }) =>
  open > 0 ? `${plural(open, "open incident")} when last heard` : "Not known whether an incident is open";

/** @type {(list: IncidentList) => boolean} whether users may suffer from an open incident */
const pages = ({ incidents, open }) =>
  incidents.filter(({ state, severity }) => state === "open" && severity === "notice").length < open;

/** @type {(incident: Incident) => HTMLElement} its link covers the entry that it is in */
const incidentLink = (incident) =>
  h("a", { class: "cover", href: incidentAddress(incident.id), "data-key": incident.id }, gist(incident));

/**
 * @param {Incident} incident
 * @returns {HTMLElement}
 */
function openIncident(incident) {
  const { suspects, entrypoints } = incident;
  const names = entrypoints.slice(0, 3).map(({ name }, index) => [index > 0 && ", ", h("b", {}, name)]);
  return h(
    "article",
    { class: `card entry incident ${incidentTone(incident)}` },
    h(
      "div",
      { class: "stack" },
      h("p", { class: "links note" }, stateBadge(incident), incidentPeriod(incident), severityBadges(incident)),
      h("div", {}, h("h2", {}, incidentLink(incident)), h("p", { class: "lede" }, suspicion(suspects[0]))),
      figures(incidentFigures(incident)),
      figuresAge(incident),
      h(
        "p",
        { class: "links" },
        names.length > 0 &&
          h(
            "span",
            { class: "note" },
            "Affects ",
            names,
            entrypoints.length > 3 && ` and ${entrypoints.length - 3} more`,
          ),
        exampleLink(incident, { class: "beside" }),
      ),
    ),
    incidentPlot(incident, measureName(suspects[0]), { small: true }),
  );
}

/**
 * @param {Incident[]} closed
 * @param {(() => void) | false | undefined} more
 * @returns {Child}
 */
function closedIncidents(closed, more) {
  const rows = closed.map((incident) =>
    h(
      "div",
      { class: "entry row" },
      h("div", {}, stateBadge(incident)),
      twoLines(
        [incidentLink(incident), incident.environment && ` in ${incident.environment}`],
        [incidentPeriod(incident), " · ", suspicion(incident.suspects[0])],
      ),
      h("div", { class: "numeric" }, twoLines(h("b", {}, sufferers(incident)), "requests")),
      incidentPlot(incident, measureName(incident.suspects[0]), { small: true }),
    ),
  );
  return (
    closed.length > 0 && [
      h("div", { class: "section-heading" }, h("h2", {}, "Recent incidents")),
      h("div", { class: "card rows" }, rows),
      more && h("button", { class: "more", "data-key": "earlier", on: { click: more } }, "Earlier incidents"),
    ]
  );
}

/**
 * @param {Group[]} groups
 * @param {Causes} causes
 * @param {string} since
 * @returns {Child}
 */
function causeList(groups, causes, since) {
  if (groups.length === 0 && causes.status?.reading) return note("The evidence topic is still being read.");
  if (groups.length === 0) return causes.held === 0 ? noFlowsYet() : note("No flow was kept in this time.");
  const rows = groups.map((group) => {
    const { fingerprint, code, error_type, count, counts, last_seen, example } = group;
    const link = { class: "cover", href: listAddress({ group: fingerprint, since }), "data-key": fingerprint };
    const latest = {
      class: "beside",
      href: blameAddress(example, code && fingerprint),
      "data-key": `latest-${fingerprint}`,
    };
    const tone = code ? findingTone(code) : "plain";
    return h(
      "div",
      { class: `entry row cause ${tone}` },
      h("div", {}, badge(words(code || "no finding"), tone)),
      twoLines(h("a", link, causeName(group), error_type && `: ${error_type}`), sentence(example.headline)),
      h(
        "div",
        { class: "numeric" },
        twoLines(h("b", {}, number(count)), h("a", latest, `latest ${moment(last_seen)}`)),
      ),
      countBars(counts, causes),
    );
  });
  const others = causes.total - groups.length;
  return [h("div", { class: "card rows" }, rows), others > 0 && note(`${plural(others, "smaller group")} not shown.`)];
}
