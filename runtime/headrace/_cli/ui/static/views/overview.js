// One app: its topology, its lag, and what has happened to it.

import { h } from "../core/dom.js";
import { ago, amount, count, percent, rate, span } from "../core/format.js";
import { changeSettings, setting, stepLink } from "../core/route.js";
import { empty, filterField, filtered, meter, nothing, panel, prose, sign, status } from "../parts/bits.js";
import { chart } from "../parts/chart.js";
import { findings } from "../parts/findings.js";
import { flagsOf, isSlow, topologyGraph } from "../parts/graph.js";
import { rowLink, table } from "../parts/table.js";

function stepColumns(app, graph, isFileRun) {
  const figure = (title, width, field, format, isOptional) => ({
    title,
    width,
    isOptional,
    isNumber: true,
    sortBy: (node) => node[field],
    cell: (node) => format(node[field], node),
  });
  const name = ({ step }, index) => {
    const onfocus = ({ target }) => target.matches(":focus-visible") && graph.centre(step.id);
    return rowLink(index, { href: stepLink(app, step.id), title: step.label, onfocus }, step.id);
  };
  const flow = isFileRun ? amount : rate;
  const flags = (node) => flagsOf(node).map(([level, words]) => h("span.tag", { class: level }, words));
  return [
    {
      title: "Step",
      sortBy: (node) => node.step.id,
      cell: (node, index) => [name(node, index), flags(node)],
    },
    figure("In", "4.25rem", isFileRun ? "recordsIn" : "rateIn", flow, false),
    figure("Out", "4.25rem", isFileRun ? "recordsOut" : "rateOut", flow, true),
    figure("Time", "7rem", "share", (share, node) => meter(share, isSlow(node) && "warning"), false),
    figure("Per record", "6rem", "secondsPerRecord", span, true),
    figure(
      "Errors",
      "4.5rem",
      "errors",
      (errors) => h("span", { class: errors ? "error" : "muted" }, amount(errors)),
      true,
    ),
  ];
}

function steps({ nodes, activities }, matches, columns) {
  const outside = activities
    .filter(({ share }) => share > 0)
    .map(({ name, share }) => `${name} ${percent(share)}`)
    .join(", ");
  return panel(
    "Steps",
    { tools: filterField("Filter steps") },
    matches.length
      ? h(
          "div.steps",
          table(columns, matches, (node) => ({ key: node.step.id })),
        )
      : empty(`None of the ${nodes.length} steps matches the filter.`),
    outside && h("p.note", `Time is a sampled share of all the threads' time. Outside any step: ${outside}.`),
  );
}

/** Marks of scaling and rollouts get numbers, which tie the chart to the list. */
function numbered(marks) {
  let number = 0;
  return marks
    .toReversed()
    .map((mark) => ({ ...mark, label: ["scaling", "rollout"].includes(mark.kind) ? ++number : null }))
    .reverse();
}

function lag({ head, history }, marks) {
  const small = (name, values, format, least = 1) =>
    chart({ times: history.times, lines: [{ name, values }], format, least });
  return panel(
    "Lag",
    {
      tools: h(
        "span.muted",
        head.app.targetSeconds === null ? "No target" : "Numbers mark scaling and rollouts",
      ),
    },
    h(
      "div.charts",
      chart({
        times: history.times,
        lines: [{ name: "Behind", values: history.secondsBehind }],
        format: span,
        least: 5,
        target: head.app.targetSeconds,
        marks: marks
          .filter((mark) => mark.label)
          .map((mark) => ({ ...mark, text: `${mark.title}. ${mark.message}` })),
        isTall: true,
      }),
      small("Records", history.lag, amount, 100),
      small("Input", history.rate, rate),
      small("Threads", history.threads, count),
    ),
  );
}

function events(marks, now) {
  const line = ({ at, level, title, message, label }) =>
    h(
      "li",
      { key: `${at} ${title}` },
      h("b", label ? h("span.mark-label", { class: level }, label) : sign(level), title),
      h("span", prose(message)),
      h("time", ago(at, now)),
    );
  const showsAll = setting("events") === "all";
  const shown = marks.filter((mark) => showsAll || mark.kind !== "event");
  const onclick = () => changeSettings({ events: showsAll ? null : "all" });
  const tools =
    marks.some((mark) => mark.kind === "event") &&
    h("button", { onclick, "aria-pressed": String(showsAll) }, "Routine events");
  const list = shown.length
    ? h("ul.entries", { tabindex: 0 }, shown.map(line))
    : empty("There are only routine events.");
  return marks.length > 0 && panel("Scaling, rollouts and events", { tools }, list);
}

function conditions(all, now) {
  const line = ({ type, level, title, message, since }) =>
    h(
      "li",
      { key: type },
      h("b", status(level, title)),
      h("span", prose(message)),
      since !== null && h("time", `for ${span(Math.max(1, Math.round(now - since)))}`),
    );
  return all.length > 0 && panel("Conditions", {}, h("ul.entries", all.map(line)));
}

export function overviewView({ app }) {
  const graph = topologyGraph(app);

  function draw(data) {
    const { head, nodes } = data;
    const links = data.links.map((link) =>
      head.isFileRun
        ? { ...link, flow: link.records, label: amount(link.records) }
        : { ...link, flow: link.rate, label: rate(link.rate) },
    );
    const matches = filtered(nodes, ({ step }) =>
      [step.id, step.label, ...step.stores, ...step.reads, ...step.writes].join(" "),
    );
    const marks = numbered(data.marks);
    return [
      findings(app, data.findings),
      h(
        "div.columns",
        h(
          "div",
          nodes.length
            ? graph.draw(nodes, links, matches)
            : panel("Topology", {}, nothing(head, "No instance has told its steps.")),
          conditions(data.conditions, head.now),
        ),
        h(
          "div",
          !head.isFileRun && lag(data, marks),
          events(marks, head.now),
          nodes.length > 0 && steps(data, matches, stepColumns(app, graph, head.isFileRun)),
        ),
      ),
    ];
  }

  return { path: "app", parameters: { app }, draw };
}
