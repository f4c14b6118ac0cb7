// One step: its figures, code, clock, keys, records and store.

import { h } from "../../core/dom.js";
import { UNKNOWN, bytes, count, eventTime, percent, rate, span } from "../../core/format.js";
import { stepLink } from "../../core/route.js";
import { empty, figures, locked, meter, nothing, notice, panel } from "../../parts/bits.js";
import { causes } from "../../parts/causes.js";
import { chart } from "../../parts/chart.js";
import { flagsOf } from "../../parts/graph.js";
import { table } from "../../parts/table.js";
import { keyActions } from "./keys.js";
import { profiler } from "./profile.js";
import { liveRecords } from "./records.js";
import { storeBrowser } from "./store.js";

const PARTITION = {
  title: "Partition",
  width: "4.75rem",
  isNumber: true,
  isOptional: true,
  cell: (row) => count(row.partition),
};
const KEY = {
  title: "Key",
  cell: (row) =>
    row.key === null ? h("span.muted", "The step's bookkeeping") : h("code.key", { title: row.key }, row.key),
};
const actions = (storeOf) => ({
  title: "",
  width: "8rem",
  isNumber: true,
  cell: (row) => keyActions(row.key, storeOf(row)),
});

function summary(app, { head, node, children, history, findings }) {
  const { step } = node;
  const group = (words, items) =>
    items.length > 0 &&
    h(
      "span",
      h("span.muted", words),
      items.map((item) => [" ", item]),
    );
  const links = (ids) => ids.map((id) => h("a", { href: stepLink(app, id), "data-row": "" }, id));
  const topics = (names) => names.map((name) => h("code", name));
  const over = (format, least, ...lines) =>
    chart({ times: history.times, format, least, lines: lines.map(([name, values]) => ({ name, values })) });
  return h(
    "section.panel.step",
    { "aria-label": "Summary" },
    h(
      "div.heading",
      h(
        "div",
        h(
          "div.title",
          h("h2", step.id),
          h(
            "span.muted",
            [step.id === step.label ? null : step.label, step.place].filter(Boolean).join(", "),
          ),
          flagsOf(node).map(([level, words]) => h("span.tag", { class: level }, words)),
        ),
        h(
          "p.neighbours",
          group("Reads", topics(step.reads)),
          group("After", links(step.parents)),
          group("Before", links(children)),
          group("Writes", topics(step.writes)),
        ),
      ),
      figures(
        head.isFileRun && ["In", count(node.recordsIn)],
        head.isFileRun && ["Out", count(node.recordsOut)],
        head.isFileRun && ["Time", percent(node.share)],
        ["Per record", span(node.secondsPerRecord)],
        ["Errors", count(node.errors), node.errors > 0 && "error"],
        ["Late", count(node.late), node.late > 0 && "warning"],
        ["Dropped", count(node.dropped)],
        node.duplicates > 0 && ["Duplicates", count(node.duplicates)],
      ),
    ),
    findings.filter((finding) => finding.kind !== "clock").map(notice),
    !head.isFileRun &&
      h(
        "div.charts",
        over(rate, 1, ["In", history.rateIn], ["Out", history.rateOut]),
        over(percent, 0.01, ["Time", history.share]),
        over(rate, 1, ["Errors", history.errorRate]),
      ),
  );
}

function clock({ head, node, clock: found }) {
  if (!found)
    return node.step.waitsOnTime && panel("Clock", {}, nothing(head, "No task has told its clock."));
  const time = (row) => [
    row.time === null ? h("span.muted", "Not started") : eventTime(row.time),
    row.isIdle && h("span.tag", "idle"),
    row.isSlowest && node.isHeldBack && h("span.tag.warning", "slowest"),
  ];
  const columns = [
    { title: "Partition", width: "4.75rem", cell: (row) => row.partition },
    { title: "Clock", cell: time },
    {
      title: "Next due",
      width: "9.5rem",
      isOptional: true,
      cell: (row) => (row.due === null ? UNKNOWN : eventTime(row.due)),
    },
    {
      title: "Instance",
      width: "7.5rem",
      isOptional: true,
      cell: (row) => h("span", { title: row.instance }, row.instance),
    },
  ];
  return panel(
    "Clock",
    { tools: h("span.muted", eventTime(found.time)) },
    notice({ level: node.isHeldBack ? "warning" : "info", text: found.text }),
    found.partitions.length > 0 &&
      h(
        "div.scrolls",
        table(columns, found.partitions, (row) => ({ key: `${row.partition} ${row.instance}` })),
      ),
  );
}

function hotKeys({ head, node, hotKeys: keys }) {
  const columns = [
    KEY,
    {
      title: "Share",
      width: "7rem",
      isNumber: true,
      cell: (row, index) => meter(row.share, index === 0 && node.hotShare !== null && "warning"),
    },
    { title: "Rate", width: "4.5rem", isNumber: true, isOptional: true, cell: (row) => rate(row.rate) },
    PARTITION,
    actions(() => node.step.stores[0]),
  ];
  const body = keys.length
    ? table(columns, keys, (row) => ({ key: row.key }))
    : nothing(head, "No key has been seen lately.");
  return panel(
    "Hot keys",
    { tools: h("span.muted", "Estimates, from a sample") },
    head.locked ? locked() : body,
  );
}

function largestRows({ head, largeRows }) {
  const columns = [
    KEY,
    { title: "Size", width: "4.5rem", isNumber: true, cell: (row) => bytes(row.size) },
    PARTITION,
    actions((row) => row.store),
  ];
  const body = largeRows.length
    ? table(columns, largeRows, (row) => ({ key: `${row.store} ${row.partition} ${row.key}` }))
    : nothing(head, "No row has been written.");
  return panel(
    "Largest rows",
    { tools: h("span.muted", "Of those written since the tasks opened") },
    head.locked ? locked() : body,
  );
}

export function stepView({ app, step: wanted }, signal) {
  const [records, store, profile] = [liveRecords, storeBrowser, profiler].map((part) => part(app, signal));

  function draw(data) {
    const { head, node, failures } = data;
    const live = records.draw(node && !head.locked ? node.step.id : null, head);
    if (!node) return panel("Step", {}, nothing(head, "No instance has told its steps."));
    const { id, code, stores } = node.step;
    const hasState = stores.length > 0;
    return [
      head.locked && notice({ level: "info", text: head.locked }),
      summary(app, data),
      h(
        "div.columns",
        h(
          "div",
          clock(data),
          hasState && hotKeys(data),
          failures.length > 0 && panel("Failures", {}, causes(head, failures, 0)),
          panel(
            "Code",
            {},
            code !== null ? h("pre", code) : head.locked ? locked() : empty("Its source is not known."),
          ),
          profile.draw(id),
          hasState && largestRows(data),
        ),
        h(
          "div",
          live ?? panel("Live records", {}, locked()),
          hasState && (head.locked ? panel("Store", {}, locked()) : store.draw(stores)),
        ),
      ),
    ];
  }

  return { path: "step", parameters: { app, step: wanted }, draw };
}
