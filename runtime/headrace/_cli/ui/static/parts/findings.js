// What deserves a look, each with the way to it.

import { h } from "../core/dom.js";
import { appLink, stepLink } from "../core/route.js";
import { status } from "./bits.js";

const TITLES = { bottleneck: "Bottleneck", hotKey: "Hot key", clock: "Held back", failures: "Failures" };

export function findings(app, found) {
  const line = ({ kind, level, step, text }) => {
    const href = kind === "failures" ? appLink(app, "failures") : step && stepLink(app, step);
    const title = kind === "bottleneck" && level === "info" ? "Time" : TITLES[kind];
    return h("li", { key: `${kind} ${step}` }, h("a", { href }, status(level, title), h("span", text)));
  };
  return found.length > 0 && h("ul.findings", { "aria-label": "Findings" }, found.map(line));
}
