// What to do about a trace that no policy kept.

import { h } from "./dom.js";
import { elapsed } from "./format.js";
import { button, note } from "./widgets.js";

/**
 * @param {string} trace
 * @param {Recall} [recall] a file has none
 * @returns {Child}
 */
export function recallAdvice(trace, recall) {
  if (!recall) return null;
  const command = h("code", { class: "command" }, `${recall.command} ${trace}`);
  const copy = button("Copy", () => {
    getSelection()?.selectAllChildren(command);
    // A page that is served over plain HTTP has no clipboard, and then the selection must do.
    navigator.clipboard?.writeText(command.textContent ?? "").then(
      () => (copy.textContent = "Copied"),
      () => {},
    );
  });
  return [
    note(
      `It may still be held: a dropped request stays for ${elapsed(recall.hold_ms)} after its last span. ` +
        "This command publishes it, and it then appears here. Add --config if Kafka needs a login.",
    ),
    h("div", { class: "copyable" }, command, copy),
  ];
}
