// The address after "#": a path that names a view, and a query with its filter, order and keys.

import { redraw } from "./dom.js";

const TITLES = { placement: "Placement", failures: "Failures" };

function parts() {
  const [, path, query] = location.hash.match(/^#?([^?]*)\??(.*)$/s);
  return [path || "/", new URLSearchParams(query)];
}

function decode(part) {
  try {
    return decodeURIComponent(part);
  } catch {
    return part;
  }
}

export function currentRoute() {
  const [path] = parts();
  const [first, app, section, step] = path.split("/").filter(Boolean).map(decode);
  if (!first) return { path, name: "fleet" };
  if (first === "app" && app) {
    if (!section) return { path, name: "overview", app };
    if (section === "step" && step) return { path, name: "step", app, step, title: step };
    if (Object.hasOwn(TITLES, section)) return { path, name: section, app, title: TITLES[section] };
  }
  return { path, name: "unknown" };
}

export const appLink = (app, ...rest) => `#/app/${[app, ...rest].map(encodeURIComponent).join("/")}`;
export const stepLink = (app, step) => appLink(app, "step", step);

export const setting = (name) => parts()[1].get(name);

/** A null or empty value removes its setting. The browser's history gets no new entry. */
export function changeSettings(changes) {
  const [path, query] = parts();
  for (const [name, value] of Object.entries(changes)) {
    if (value) query.set(name, value);
    else query.delete(name);
  }
  history.replaceState(null, "", `#${path}${query.size ? `?${query}` : ""}`);
  redraw();
}
