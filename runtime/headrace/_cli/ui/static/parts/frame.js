// What surrounds every view: where you are, how fresh the figures are, and why they may be missing.

import { CONSOLE_GONE } from "../core/api.js";
import { h, redraw } from "../core/dom.js";
import * as format from "../core/format.js";
import { SHORTCUTS } from "../core/keys.js";
import { appLink } from "../core/route.js";
import { capitalized, empty, figures, health, notice, prose, status } from "./bits.js";

const THEMES = ["system", "light", "dark"];
const YEAR_S = 365 * 86_400;
const FRESHNESS = {
  loading: "quiet",
  live: "ok",
  partial: "warning",
  stale: "warning",
  unreachable: "error",
};

function changeTheme() {
  const { dataset } = document.documentElement;
  dataset.theme = THEMES[(THEMES.indexOf(dataset.theme) + 1) % THEMES.length];
  document.cookie = `headrace-theme=${dataset.theme}; max-age=${YEAR_S}; samesite=strict`;
  redraw();
}

function topBar(route, freshness, error) {
  const state = freshness?.state ?? "loading";
  return h(
    "header.top-bar",
    h(
      "nav",
      { "aria-label": "Breadcrumbs" },
      h(
        "a.brand",
        { href: "#/", "aria-keyshortcuts": "a", title: "All apps" },
        h("img", { src: "/static/icon.svg", alt: "" }),
        h("span", "Headrace"),
      ),
      route.app && h("a", { href: appLink(route.app) }, route.app),
      route.title && h("span", route.title),
    ),
    h(
      "span",
      { role: "status" },
      error
        ? status("error", error.reason === CONSOLE_GONE ? "Disconnected" : "Refused")
        : route.name !== "unknown" && status(FRESHNESS[state], capitalized(state)),
    ),
    h(
      "button",
      { onclick: changeTheme, "aria-keyshortcuts": "t", title: "Change the theme" },
      "Theme",
      h("span.roomy", `: ${document.documentElement.dataset.theme}`),
    ),
    h(
      "button",
      {
        onclick: () => document.querySelector("dialog").showModal(),
        "aria-keyshortcuts": "?",
        "aria-label": "Keyboard shortcuts",
      },
      "?",
    ),
  );
}

function warnings({ freshness, notices, now }, error) {
  const readAt = freshness.readAt ?? now;
  if (error)
    return notice({
      level: "error",
      text: [h("b", `These figures are from ${format.timeOfDay(readAt)} UTC. `), prose(error.message)],
    });
  const words = {
    partial: "These figures are not the whole.",
    stale: `These figures are from ${format.ago(readAt, now)}.`,
    unreachable: "There are no live figures.",
  }[freshness.state];
  return [
    words && notice({ level: FRESHNESS[freshness.state], text: [h("b", `${words} `), freshness.why] }),
    notices.map(notice),
  ];
}

function appHeading({ app, isFileRun }, isOld) {
  const isBehind = app.targetSeconds !== null && app.secondsBehind > app.targetSeconds;
  return h(
    "div.heading",
    { class: isOld && "old" },
    h("div.title", h("h1", app.name), health(app.health), h("p", prose(app.message))),
    !isFileRun &&
      figures(
        [
          "Behind",
          format.span(app.secondsBehind),
          isBehind && "warning",
          "How long the oldest unread record has waited",
        ],
        ["Lag", format.amount(app.lag), null, "Records that wait to be read"],
        ["Input", format.rate(app.rate), null, "What the app reads. More may arrive."],
        ["Instances", format.ratio(app.readyInstances, app.instances)],
        ["Threads", format.count(app.threads)],
        ["Tasks", format.ratio(app.runningTasks, app.tasks)],
      ),
  );
}

function tabs(route, head) {
  const tab = (name, shortcut, href, ...more) =>
    h(
      "a",
      { href, "aria-keyshortcuts": shortcut, "aria-current": route.name === name && "page" },
      capitalized(name),
      more,
    );
  return h(
    "nav.tabs",
    { "aria-label": "Views of the app" },
    tab("overview", "1", appLink(route.app)),
    tab("placement", "2", appLink(route.app, "placement")),
    tab(
      "failures",
      "3",
      appLink(route.app, "failures"),
      head?.failedRecords > 0 && h("span.tag.error", format.amount(head.failedRecords)),
    ),
    route.step && tab("step", null, location.hash),
  );
}

function help() {
  const line = ([keys, words]) => [
    h(
      "dt",
      keys.split(" ").map((key) => h("kbd", key)),
    ),
    h("dd", words),
  ];
  return h(
    "dialog",
    { "aria-label": "Keyboard shortcuts" },
    h("form", { method: "dialog" }, h("h2", "Keyboard shortcuts"), h("button", "Close")),
    h("dl", SHORTCUTS.map(line)),
  );
}

// The heading stays while another view of the same app loads, so that the page does not jump.
let lastHead = null;

export function frame({ route, view, data, error }) {
  const head = (lastHead = data?.head ?? (!error && lastHead?.app.id === route.app ? lastHead : null));
  const summary = head ?? data;
  const isOld = Boolean(data) && (Boolean(error) || summary.freshness.state === "stale");
  const problem = view ? error?.message : "There is no view at this address.";
  const standIn = () =>
    problem
      ? [
          notice({ level: "error", text: prose(problem) }),
          route.name !== "fleet" && empty(h("a", { href: "#/" }, "Show all apps")),
        ]
      : empty("Loading…");
  return [
    topBar(route, summary?.freshness, error),
    h(
      "main",
      { tabindex: -1 },
      h("div.warnings", summary && warnings(summary, error)),
      head && appHeading(head, Boolean(error)),
      route.app && tabs(route, head),
      h("div.view", { key: route.path, class: isOld && "old" }, data ? view.draw(data) : standIn()),
    ),
    h("footer", "Read-only. Times are UTC. A dash means unknown."),
    help(),
  ];
}
