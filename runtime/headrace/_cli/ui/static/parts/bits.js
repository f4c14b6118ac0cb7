// The small pieces that every view uses.

import { h } from "../core/dom.js";
import { percent } from "../core/format.js";
import { changeSettings, setting } from "../core/route.js";

const LONGEST_TO_WRAP = 2000;

export const HEALTH_LEVELS = {
  failed: "error",
  unreachable: "error",
  degraded: "warning",
  progressing: "info",
  healthy: "ok",
  resting: "quiet",
};

export const capitalized = (text) => text[0].toUpperCase() + text.slice(1);

/** Each level has a shape of its own, so colour is never the only sign. */
export const sign = (level) => h("span.sign", { class: level, "aria-hidden": "true" });

export const status = (level, text) => h("span.status", { class: level }, sign(level), text);

export const health = (name) => status(HEALTH_LEVELS[name], capitalized(name));

export const notice = ({ level, text }) => h("p.notice", { class: level }, sign(level), h("span", text));

/** The operator's messages put `code` between backticks. */
export const prose = (text) =>
  text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? h("code", part) : part));

/** JSON text, which wraps after its commas where it can, and so not inside a number. */
export function json(text, level) {
  const pieces = text.length > LONGEST_TO_WRAP ? [text] : text.split(/(?<=,)/);
  return h(
    "code",
    { class: level },
    pieces.map((piece, index) => [index > 0 && h("wbr"), piece]),
  );
}

export const empty = (...text) => h("p.empty", text);

export function panel(title, { tools, key = title }, ...body) {
  return h(
    "section.panel",
    { key, "aria-label": title },
    h("header", h("h2", title), tools && h("div.tools", tools)),
    body,
  );
}

export function figures(...entries) {
  return h(
    "dl.figures",
    entries
      .filter(Boolean)
      .map(([name, value, level, title]) =>
        h("div", { key: name, title }, h("dt", name), h("dd", { class: level }, value)),
      ),
  );
}

export function meter(share, level) {
  const bar = h(
    "span.bar",
    share !== null && h("span", { class: level, style: { width: `${Math.min(1, share) * 100}%` } }),
  );
  return h("span.meter", bar, h("span", percent(share)));
}

export function filterField(label) {
  return h("input", {
    type: "search",
    value: setting("filter") ?? "",
    placeholder: label,
    "aria-label": label,
    "aria-keyshortcuts": "/",
    spellcheck: "false",
    oninput: (event) => changeSettings({ filter: event.target.value }),
  });
}

/** The rows whose text has every word of the filter. */
export function filtered(rows, textOf) {
  const words = (setting("filter") ?? "").toLowerCase().split(/\s+/);
  return rows.filter((row) => {
    const text = textOf(row).toLowerCase();
    return words.every((word) => text.includes(word));
  });
}

/** An empty list means "none" only if every instance has answered. */
export function nothing(head, text) {
  const instead = {
    loading: "Asking the instances…",
    unreachable: "Unknown, since no instance answers.",
    partial: `${text} Instances that are left out may know more.`,
    stale: `${text} That was when the instances last answered.`,
  };
  return empty(instead[head.freshness.state] ?? text);
}

export const locked = () => empty("Not shown without the token of ", h("code", "spec.queries"), ".");
