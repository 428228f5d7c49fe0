// Stands in for a flow until its packet has come.

import { LIVE } from "./address.js";
import { keepFresh } from "./connection.js";
import { fill, h, redraw } from "./dom.js";
import { flowPage } from "./flowpage.js";
import { recallAdvice } from "./recall.js";
import { fullTraceId, loadListing, loadPacket } from "./source.js";
import { button, emptyState } from "./widgets.js";

const NOT_FOUND =
  "No packet on the evidence topic has this trace. It may still be in its window, or past the topic's retention.";

/**
 * @param {string} id of any trace in the flow
 * @param {string | undefined} segment
 * @param {ChosenOn | undefined} origin
 * @param {(page: Page) => void} present
 * @returns {Page}
 */
export function flowLoader(id, segment, origin, present) {
  const element = h("main", {}, emptyState("Loading", "The packet is being read."));
  /** @type {"loading" | "failed" | "shown"} */
  let state = "loading";
  const advice = h("div", { class: "contents" });

  /**
   * @param {AbortSignal} left
   * @returns {Promise<void>}
   */
  async function load(left) {
    state = "loading";
    try {
      const packet = await loadPacket(id, segment);
      if (left.aborted) return;
      present(flowPage(packet, origin));
      state = "shown";
    } catch (error) {
      state = "failed";
      const { message, cause } = /** @type {Error} */ (error);
      advice.hidden = cause !== 404;
      const retry = LIVE && button("Try again", () => void load(left));
      // The server's words for a 404 would repeat the advice.
      const why = cause === 404 ? NOT_FOUND : message;
      fill(element, emptyState("This flow cannot be shown", why, advice, retry));
    }
  }

  /**
   * A flow that could not be shown is tried again once the server lists it.
   * @param {AbortSignal} left
   * @returns {Promise<void>}
   */
  async function watch(left) {
    if (state === "shown") return;
    const listing = await loadListing({ q: fullTraceId(id) }).catch(() => undefined);
    if (!listing) return; // the notice of trouble says so
    const rows = listing.flows;
    redraw(advice, rows.length, () => rows.length === 0 && recallAdvice(fullTraceId(id), listing.recall));
    if (state === "failed" && rows.some((row) => !segment || String(row.segment) === segment)) await load(left);
  }

  return {
    title: "Flow",
    element,
    placeholder: "Search, or paste a trace id",
    fleeting: true,
    mounted(left) {
      void load(left);
      if (LIVE) void keepFresh(left, () => watch(left));
    },
  };
}
