// Failures by cause, each with its last record and traceback.

import { h } from "../core/dom.js";
import { ago, count } from "../core/format.js";
import { stepLink } from "../core/route.js";
import { locked } from "./bits.js";

/** The most frequent come first, since an order by time would change at every refresh. The first few start open. */
export function causes(head, failures, opened) {
  const entry = (failure, index) =>
    h(
      "details.cause",
      { key: `${failure.step}\n${failure.kind}`, created: (element) => (element.open = index < opened) },
      h(
        "summary",
        { "data-row": "" },
        h("b.count", count(failure.count)),
        h("span.what", h("b", failure.kind), failure.cause !== null && h("code", failure.cause)),
        h("span.muted", ago(failure.lastAt, head.now)),
      ),
      h(
        "p.muted",
        failure.step === null
          ? "It stopped a thread or a task."
          : ["In the step ", h("a", { href: stepLink(head.app.id, failure.step) }, failure.step), "."],
        failure.place !== null && [" The last record was ", h("code", failure.place), "."],
      ),
      failure.traceback !== null ? h("pre", failure.traceback) : head.locked && locked(),
    );
  return failures
    .toSorted((one, other) => other.count - one.count || one.kind.localeCompare(other.kind))
    .map(entry);
}
