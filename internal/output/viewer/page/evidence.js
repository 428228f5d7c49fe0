// The view that opens first: what happened, and how far that can be believed.

import { flowAddress } from "./address.js";
import { h } from "./dom.js";
import { groupBy } from "./flow.js";
import { bytes, change, dimensions, duration, number, percent, plural, words } from "./format.js";
import { fixedTable } from "./table.js";
import { badge, card, figures, findingTone, note, properties, sentence, someOf, spanLink, swatch } from "./widgets.js";

/**
 * @param {Host} host
 * @returns {View}
 */
export function evidenceView(host) {
  const { packet } = host.flow;
  const { tensors, gradients } = packet.graph;
  const main = [
    trustCard(host),
    findingsCard(host),
    criticalPathCard(host),
    packet.comparison && comparisonCard(packet.comparison),
    packet.comparison?.profile && profileComparisonCard(packet.comparison.profile),
    tensors.length > 0 && tensorsCard(host),
    gradients.length > 0 && gradientsCard(gradients),
    !packet.comparison && noBaselineCard(),
  ];
  const side = [factsCard(packet.facts), versionsCard(packet.provenance.versions), provenanceCard(packet)];
  return {
    element: h(
      "div",
      { class: "sheet two-columns" },
      h("div", { class: "stack" }, main),
      h("div", { class: "stack" }, side),
    ),
  };
}

/** @type {(host: Host, tag: HTMLElement, text: string, spans: string[]) => HTMLElement} */
const claim = (host, tag, text, spans) =>
  h(
    "div",
    { class: "claim" },
    h("div", {}, tag),
    h(
      "div",
      {},
      h("p", {}, sentence(text)),
      h(
        "div",
        { class: "links" },
        someOf(spans, 4, (id) => spanLink(host, id)),
      ),
    ),
  );

/** @type {(host: Host) => HTMLElement} */
const trustCard = (host) => {
  const { health, gaps } = host.flow.packet;
  const warnings = health.issues.filter((issue) => issue.severity !== "error");
  const verdict = health.trusted
    ? [h("strong", {}, "Trusted."), " No span, link or clock is in doubt."]
    : [h("strong", {}, "Not trusted."), ` Read the findings with ${plural(gaps.length, "gap")} in mind.`];
  return h(
    "section",
    { class: `card verdict ${health.trusted ? "good" : "doubt"}` },
    h("p", {}, verdict),
    someOf(gaps, 4, (gap) => claim(host, badge(words(gap.kind), "doubt"), gap.detail, [gap.span])),
    someOf(warnings, 4, (issue) => claim(host, badge("Warning"), issue.message, [])),
  );
};

/** @type {(host: Host) => HTMLElement} */
const findingsCard = (host) => {
  const { findings } = host.flow.packet;
  return card(
    "Findings",
    findings.length === 0 && note("Nothing failed or stood out."),
    someOf(findings, 10, ({ code, summary, spans }) =>
      claim(host, badge(words(code), findingTone(code)), summary, spans),
    ),
  );
};

/** @type {(host: Host) => Child} */
const criticalPathCard = ({ flow }) => {
  const owners = groupBy(flow.path, (step) => (step.wait ? undefined : flow.byId.get(step.span)?.service));
  const shares = [...owners].map(([service, steps]) => ({
    label: service ?? "waiting",
    tint: service === undefined ? { "--service": "var(--waiting)" } : flow.tint(service),
    ns: steps.reduce((sum, step) => sum + step.duration_ns, 0),
  }));
  const latencyNs = flow.totalNs - flow.idleNs;
  if (latencyNs <= 0 || shares.length === 0) return null;
  return card(
    "Critical path, by service",
    h(
      "div",
      { class: "shares" },
      shares.map(({ label, tint, ns }) => h("i", { title: label, style: { ...tint, "flex-grow": String(ns) } })),
    ),
    h(
      "div",
      { class: "legend" },
      someOf(
        shares.toSorted((a, b) => b.ns - a.ns),
        8,
        ({ label, tint, ns }) => h("span", {}, swatch(tint), label, h("b", {}, duration(ns)), percent(ns / latencyNs)),
      ),
    ),
  );
};

/** @type {() => HTMLElement} */
const noBaselineCard = () =>
  card(
    "Against normal",
    note("Nothing was known of this entrypoint's normal. A running instance learns it; assemble takes --baseline."),
  );

/** @type {(comparison: Comparison) => HTMLElement} */
const comparisonCard = (comparison) => {
  const { normal_flows } = comparison;
  /** @type {(ns: number) => HTMLElement} */
  const signed = (ns) => h("span", { class: ns > 0 ? "worse" : ns < 0 ? "better" : "" }, change(ns));
  return card(
    normal_flows ? `Against normal, from ${plural(normal_flows, "flow")}` : "Against the baseline",
    figures([
      [normal_flows ? "Normal" : "Baseline", duration(comparison.baseline_total_ns)],
      ["This flow", duration(comparison.baseline_total_ns + comparison.total_delta_ns)],
      ["Change", change(comparison.total_delta_ns)],
    ]),
    !comparison.comparable && h("p", {}, badge("Not comparable", "doubt")),
    comparison.warnings.map((warning) => h("p", { class: "note" }, sentence(warning))),
    fixedTable("Changes of self time", comparison.spans, [
      { title: "Span", width: "minmax(8rem, 2fr)", value: (delta) => delta.name },
      { title: "Service", value: (delta) => delta.service },
      { title: "Calls", width: "5rem", value: (d) => d.count, format: number, cell: (d) => callCounts(d) },
      { title: "Was", width: "5rem", value: (delta) => delta.baseline_self_ns, format: duration },
      { title: "Self time", width: "5rem", value: (delta) => delta.self_ns, format: duration },
      { title: "Change", width: "5rem", value: (d) => d.delta_ns, format: change, cell: (d) => signed(d.delta_ns) },
    ]),
  );
};

/** @type {(profile: ProfileComparison) => HTMLElement} */
const profileComparisonCard = ({ baseline_run_id, baseline_peak_bytes, peak_delta_bytes, gradients }) => {
  /** @type {(norm: number) => string} */
  const precise = (norm) => norm.toPrecision(3);
  /** @type {(state: Maybe<string>) => Child} */
  const stateOrAbsent = (state) => (state ? gradientState(state) : badge("Absent"));
  return card(
    `Memory and gradients, against the run ${baseline_run_id}`,
    figures([
      ["Baseline's peak", bytes(baseline_peak_bytes)],
      ["This run's peak", bytes(baseline_peak_bytes + peak_delta_bytes)],
      ["Change", change(peak_delta_bytes, bytes)],
    ]),
    gradients.length === 0
      ? note("No gradient changed.")
      : fixedTable("Changes of gradients", gradients, [
          { title: "Parameter", width: "minmax(8rem, 2fr)", value: (d) => d.parameter },
          { title: "Was", width: "6rem", value: (d) => d.baseline_state, cell: (d) => stateOrAbsent(d.baseline_state) },
          {
            title: "Is",
            width: "6rem",
            value: (d) => d.candidate_state,
            cell: (d) => stateOrAbsent(d.candidate_state),
          },
          { title: "Norm was", width: "5rem", value: (d) => d.baseline_norm, format: precise },
          { title: "Norm", width: "5rem", value: (d) => d.candidate_norm, format: precise },
          { title: "Change", width: "5rem", value: (d) => d.norm_delta, format: (by) => change(by, precise) },
        ]),
  );
};

/** @type {(delta: SpanDelta) => string} */
const callCounts = ({ baseline_count, count }) =>
  baseline_count === count ? number(count) : `${number(baseline_count)} → ${number(count)}`;

/** @type {(host: Host) => HTMLElement} */
const tensorsCard = (host) =>
  card(
    "Tensors",
    fixedTable("Tensors", host.flow.packet.graph.tensors, [
      { title: "Tensor", value: (tensor) => tensor.label ?? tensor.tensor_id },
      { title: "Span", value: (t) => host.flow.byId.get(t.span_id)?.name, cell: (t) => spanLink(host, t.span_id) },
      { title: "Shape", value: (tensor) => dimensions(tensor.shape) },
      { title: "Type", width: "3.5rem", value: (tensor) => tensor.dtype },
      { title: "Device", width: "4.5rem", value: (tensor) => tensor.device },
      { title: "Category", width: "6rem", value: (tensor) => tensor.category },
      { title: "Size", width: "5rem", value: (tensor) => tensor.storage_bytes, format: bytes },
    ]),
  );

/** @type {(state: string) => HTMLElement} */
const gradientState = (state) =>
  badge(words(state), state === "present" ? "good" : state === "non_finite" ? "bad" : "warn");

/** @type {(gradients: Gradient[]) => HTMLElement} */
const gradientsCard = (gradients) =>
  card(
    "Gradients",
    fixedTable("Gradients", gradients, [
      { title: "Parameter", width: "minmax(8rem, 2fr)", value: (gradient) => gradient.key },
      { title: "Root", value: (gradient) => gradient.root },
      { title: "State", width: "7rem", value: (gradient) => gradient.state, cell: (g) => gradientState(g.state) },
      { title: "Norm", value: (gradient) => gradient.norm, format: (norm) => norm.toPrecision(3) },
    ]),
  );

/** @type {(fact: Fact) => string} */
const factValue = ({ label, value, unit }) => {
  if (typeof value === "string") return value;
  if (unit === "ms") return duration(value * 1e6);
  if (unit === "bytes") return bytes(value);
  return label.toLowerCase().includes(unit) ? number(value) : `${number(value)} ${unit}`;
};

/** @type {(facts: Fact[]) => HTMLElement} */
const factsCard = (facts) =>
  card(
    "Facts",
    facts.length === 0 && note("No span has model, token, cache or retrieval attributes."),
    properties(
      [...groupBy(facts, (fact) => fact.label)].map(([label, same]) => [
        label,
        someOf([...new Set(same.map(factValue))], 3, (value) => h("div", {}, value)),
      ]),
    ),
  );

/** @type {(kind: string, name: string, version: string) => string} */
const versionLabel = (kind, name, version) => {
  if (kind === "service") return name;
  return version.includes(name) ? words(kind) : `${words(kind)} (${name})`;
};

/** @type {(versions: Version[]) => HTMLElement} */
const versionsCard = (versions) =>
  card(
    "Versions",
    versions.length === 0 && note("No service, model or index names its version."),
    properties(versions.map(({ kind, name, version }) => [versionLabel(kind, name, version), version])),
  );

/** @type {(packet: Packet) => HTMLElement} */
const provenanceCard = ({ sampling, provenance, revision, supersedes, graph }) => {
  const { profile } = provenance;
  const { probability = 1 } = sampling;
  /** @type {(ids: string[]) => Child} */
  const idList = (ids) =>
    ids.length > 0 && someOf(ids, 4, (id) => h("a", { class: "id clip", href: flowAddress(id) }, id));
  /** @type {(key: "host" | "pod") => string} */
  const places = (key) => [...new Set(provenance.resources.flatMap((resource) => resource[key] ?? []))].join(", ");
  return card(
    "Packet",
    properties([
      ["Kept for", sampling.reasons.join(", ")],
      ["Chance of being kept", probability < 1 && `1 in ${number(1 / probability)}`],
      ["Revision", String(revision)],
      ["Traces", idList(provenance.trace_ids)],
      ["Supersedes", idList(supersedes)],
      ["Hosts", places("host")],
      ["Pods", places("pod")],
      ["Profiled run", profile && `${profile.run_id} (${profile.phase} on ${profile.device})`],
      ["Timing", profile && words(profile.timing_mode)],
      ["Tensors", graph.tensors.length + graph.gradients.length === 0 && "none, as no profiler ran"],
    ]),
  );
};
