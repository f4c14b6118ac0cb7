// Which instance runs each task, which keep copies of it, and what is on the move.

import { h } from "../core/dom.js";
import { amount, count, rate, span } from "../core/format.js";
import {
  capitalized,
  empty,
  figures,
  filterField,
  filtered,
  meter,
  nothing,
  notice,
  panel,
  status,
} from "../parts/bits.js";
import { table } from "../parts/table.js";

const ROLES = { running: "ok", restoring: "info", incoming: "info", standby: "quiet", parked: "error" };
const BUSY = 0.85;

const isCopy = (task) => task.isWarm !== null;
const load = (share) => meter(share, share > BUSY && "warning");
const role = (task) => [
  status(ROLES[task.role], capitalized(task.role)),
  isCopy(task) && h("span", { class: task.isWarm ? "muted" : "warning" }, task.isWarm ? " warm" : " cold"),
];

const COLUMNS = [
  { title: "Task", width: "3.75rem", cell: (task) => h("code", task.id) },
  { title: "Role", cell: role },
  { title: "Lag", width: "4rem", isNumber: true, cell: (task) => amount(task.lag) },
  {
    title: "Behind",
    width: "5rem",
    isNumber: true,
    isOptional: true,
    cell: (task) => !isCopy(task) && span(task.secondsBehind),
  },
  {
    title: "Input",
    width: "5rem",
    isNumber: true,
    isOptional: true,
    cell: (task) => !isCopy(task) && rate(task.rate),
  },
  { title: "Load", width: "7rem", isNumber: true, cell: (task) => !isCopy(task) && load(task.load) },
];

function thread(instance, { number, state, load: share, problem, tasks }) {
  const rows = filtered(tasks, (task) => `${instance.name} ${task.id} ${task.role}`);
  return h(
    "div.thread",
    { key: number },
    h(
      "h3",
      `Thread ${number}`,
      h("span", { class: state === "failed" ? "error" : "muted" }, state),
      load(share),
    ),
    problem && notice({ level: "error", text: problem }),
    rows.length
      ? table(COLUMNS, rows, (task) => ({ key: `${task.id} ${task.role}` }))
      : empty(tasks.length ? "No task matches the filter." : "It has no tasks."),
    rows
      .filter((task) => task.note)
      .map((task) =>
        notice({ level: task.role === "parked" ? "error" : "info", text: `${task.id}: ${task.note}` }),
      ),
  );
}

function card(instance) {
  const state = instance.silence
    ? status("error", "Unreachable")
    : instance.ready
      ? status("ok", "Ready")
      : status("warning", "Not ready");
  return panel(
    instance.name,
    { tools: state },
    instance.silence && notice({ level: "error", text: instance.silence }),
    figures(
      ["Lag", amount(instance.lag)],
      ["Restarts", count(instance.restarts), instance.restarts > 0 && "warning"],
      instance.node && ["Node", instance.node],
      instance.revision && ["Revision", instance.revision],
    ),
    !instance.silence && !instance.threads.length && empty("It runs no thread."),
    instance.threads.map((each) => thread(instance, each)),
  );
}

function draw({ head, instances, moves, notices }) {
  const move = ({ task, source, target, text }) =>
    h(
      "li",
      { key: `${task} ${target}` },
      h("b", `${task}: ${source ?? "no owner"} → ${target}`),
      h("span", text),
    );
  return [
    notices.map(notice),
    moves.length > 0 && panel("Moves under way", {}, h("ul.entries", { tabindex: 0 }, moves.map(move))),
    instances.length > 0 &&
      h(
        "div.tools.spread",
        h("span.muted", "A task is named sub-topology_partition. Load is its share of one thread's time."),
        filterField("Filter tasks"),
      ),
    instances.length
      ? h("div.cards", instances.map(card))
      : panel("Instances", {}, nothing(head, "The app has no instances.")),
  ];
}

export const placementView = ({ app }) => ({ path: "placement", parameters: { app }, draw });
