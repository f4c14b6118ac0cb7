// Every app, the sickest first.

import { h } from "../core/dom.js";
import { amount, count, plural, rate, ratio, span } from "../core/format.js";
import { appLink, changeSettings, setting } from "../core/route.js";
import { HEALTH_LEVELS, empty, filterField, filtered, health, panel } from "../parts/bits.js";
import { sparkline } from "../parts/chart.js";
import { rowLink, table } from "../parts/table.js";

const HEALTHS = Object.keys(HEALTH_LEVELS);

function behind({ secondsBehind, targetSeconds }) {
  if (targetSeconds === null) return span(secondsBehind);
  return h(
    "span",
    { class: secondsBehind > targetSeconds && "warning", title: `The target is ${span(targetSeconds)}` },
    span(secondsBehind),
  );
}

const name = (app, index) =>
  rowLink(
    index,
    { href: appLink(app.id), title: app.id },
    app.namespace && h("span.muted", `${app.namespace}/`),
    app.name,
  );
const trend = (app) =>
  h(
    "span.trend",
    sparkline(app.lags, app.trend === "rising" && "warning"),
    h("span", { class: app.trend === "rising" ? "warning" : "muted" }, app.trend),
  );
const figure = (title, width, field, cell, isOptional = true) => ({
  title,
  width,
  isNumber: true,
  isOptional,
  sortBy: (app) => app[field],
  cell,
});

const COLUMNS = [
  { title: "App", sortBy: (app) => app.id, cell: name },
  {
    title: "Health",
    width: "7.5rem",
    sortBy: (app) => HEALTHS.indexOf(app.health),
    cell: (app) => health(app.health),
  },
  {
    title: "Why",
    isOptional: true,
    cell: (app) => app.health !== "healthy" && h("span", { title: app.message }, app.message || app.reason),
  },
  figure("Behind", "4.75rem", "secondsBehind", behind, false),
  figure("Lag", "4.5rem", "lag", (app) => amount(app.lag)),
  { title: "Lag trend", width: "9rem", isOptional: true, cell: trend },
  figure("Input", "5rem", "rate", (app) => rate(app.rate)),
  figure("Instances", "5.75rem", "instances", (app) => ratio(app.readyInstances, app.instances)),
  figure("Threads", "5.25rem", "threads", (app) => count(app.threads)),
];

function healthFilters(apps) {
  const groups = Map.groupBy(apps, (app) => app.health);
  return HEALTHS.filter((each) => groups.has(each) || each === setting("health")).map((each) => {
    const isOn = each === setting("health");
    const onclick = () => changeSettings({ health: isOn ? null : each });
    return h(
      "button",
      { key: each, onclick, "aria-pressed": String(isOn) },
      health(each),
      " ",
      count(groups.get(each)?.length ?? 0),
    );
  });
}

function draw({ title, apps, freshness }) {
  const wanted = setting("health");
  const rows = filtered(apps, (app) => `${app.id} ${app.health} ${app.reason}`).filter(
    (app) => !wanted || app.health === wanted,
  );
  const none =
    { loading: "Looking for apps…", unreachable: "The apps cannot be listed." }[freshness.state] ??
    "There are no StreamApps here.";
  const tally =
    rows.length === apps.length
      ? plural(apps.length, "app")
      : `${count(rows.length)} of ${plural(apps.length, "app")}`;
  return [
    h("div.heading", h("div.title", h("h1", "Fleet"), h("p", title)), h("div.tools", healthFilters(apps))),
    panel(
      "Apps",
      { tools: [apps.length > 0 && h("span.muted", tally), filterField("Filter apps")] },
      rows.length
        ? h(
            "div.fleet",
            table(COLUMNS, rows, (app) => ({ key: app.id })),
          )
        : empty(apps.length ? "No app matches the filter." : none),
    ),
  ];
}

export const fleetView = () => ({ path: "fleet", parameters: {}, draw });
