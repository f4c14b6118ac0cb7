// Live records: a sample of one step's, or those of one key through the steps that follow.

import { poll } from "../../core/api.js";
import { h, redraw } from "../../core/dom.js";
import { count, eventTime, timeOfDay, windowSpan } from "../../core/format.js";
import { changeSettings, setting, stepLink } from "../../core/route.js";
import { empty, json, notice, panel } from "../../parts/bits.js";
import { keyField, keyTypeChoice, submitted } from "./keys.js";

const POLL_MS = 500;
const KEPT = { live: 50, ofFiles: 200 };
const TRACES_A_SECOND = 2;
const LEVELS = { failed: "error", late: "warning", dropped: "warning", duplicate: "warning", state: "info" };
// An instance takes few listeners at once, so a tab is one listener, whatever it listens to. A run on files
// gives each listener its records only once, so there every selection is a new one.
const LISTENER = crypto.randomUUID();

// Two values that were cut short may differ in what is not shown.
const isSame = (one, other) =>
  Boolean(other) &&
  ![one.key, one.value, one.headers].some((text) => text?.endsWith("…")) &&
  ![one.event, other.event].includes("state") &&
  ["key", "value", "headers", "timestamp", "window"].every(
    (field) => String(one[field]) === String(other[field]),
  );

// What a step takes in is mostly what the step before gave out, and then needs no line of its own.
const isNews = (each, index, all) =>
  each.event !== "in" || all[index + 1]?.step !== each.step || !isSame(each, all[index - 1]);

function content(each) {
  const value =
    each.event === "state"
      ? [json(each.before ?? "no row", "muted"), " → ", json(each.value ?? "no row")]
      : each.value !== undefined && json(each.value);
  return [
    each.key !== undefined && [h("code.key", each.key), " "],
    each.window && h("span.muted", `${windowSpan(...each.window)} `),
    value,
    each.headers && h("code.muted", ` headers ${each.headers}`),
  ];
}

function sighting(app, each, before, isFollowing) {
  return h(
    "div.sighting",
    isFollowing &&
      h(
        "span.where",
        each.step !== before?.step &&
          h("a", { href: stepLink(app, each.step), tabindex: -1, title: each.step }, each.step),
      ),
    h("span.event", { class: LEVELS[each.event] ?? "muted", title: each.store }, each.event),
    h(
      "span",
      { title: each.timestamp !== undefined && `Timestamp ${eventTime(each.timestamp)}` },
      isSame(each, before) ? h("span.muted", "the same") : content(each),
      each.cause && h("code.error", ` ${each.cause}`),
    ),
  );
}

function trace(app, { number, at, topic, partition, offset, sightings, cut }, isFollowing) {
  return h(
    "li",
    { key: number },
    h(
      "p.muted",
      h("time", timeOfDay(at)),
      topic === null
        ? ` partition ${partition}, let go by time or a commit`
        : ` ${topic}[${partition}]@${offset}`,
    ),
    sightings.filter(isNews).map((each, index, shown) => sighting(app, each, shown[index - 1], isFollowing)),
    cut && h("p.muted", "It did more than is shown."),
  );
}

export function liveRecords(app, signal) {
  let step = null;
  let isFileRun = false;
  let isPaused = false;
  let seen = { selection: null };
  let numbers = 0;
  let list = null;

  // New records would push away the ones that are being read.
  const isBeingRead = () =>
    list?.scrollTop > 0 || (!getSelection().isCollapsed && list?.contains(getSelection().anchorNode));

  const selection = () => ({
    step: setting("follow") && setting("anywhere") ? null : step,
    key: setting("follow"),
    keyType: setting("followType"),
  });
  const request = () =>
    step !== null &&
    !isPaused && ["tail", { app, listener: seen.listener, rate: TRACES_A_SECOND, ...selection() }];

  poll(request, POLL_MS, signal, (tail, error) => {
    const fresh = (tail?.traces ?? []).map((each) => ({ ...each, number: ++numbers }));
    Object.assign(seen, { error, silent: tail?.silent ?? [], missed: seen.missed + (tail?.missed ?? 0) });
    if (isFileRun) seen.traces = [...seen.traces, ...fresh].slice(0, KEPT.ofFiles);
    else if (isBeingRead()) seen.missed += fresh.length;
    else seen.traces = [...fresh.reverse(), ...seen.traces].slice(0, KEPT.live);
    redraw();
  });

  function pause() {
    isPaused = !isPaused;
    redraw();
  }

  function follow({ follow, followType, anywhere }) {
    isPaused = false;
    changeSettings({ follow, anywhere, followType: follow && followType !== "string" ? followType : null });
  }

  /** `id` is the step's, or null while its records may not be asked for. */
  function draw(id, head) {
    [step, isFileRun] = [id, head.isFileRun];
    if (id === null) return null;
    if (seen.selection !== JSON.stringify(selection())) {
      const listener = isFileRun ? crypto.randomUUID() : LISTENER;
      seen = { selection: JSON.stringify(selection()), listener, traces: [], silent: [], missed: 0 };
    }
    const key = setting("follow");
    const waiting = isFileRun
      ? "None of the records that were kept is here."
      : isPaused
        ? "Paused before any record was seen."
        : key
          ? "Waiting for a record with this key…"
          : "Waiting for a record…";
    return panel(
      isFileRun ? "First records" : "Live records",
      {
        tools: isFileRun
          ? h("span.muted", "Kept from the start of the run")
          : [
              h(
                "span.muted",
                isPaused
                  ? "Paused"
                  : isBeingRead()
                    ? "Held while you scroll or select"
                    : "A sample, newest first",
              ),
              h("button", { onclick: pause, "aria-keyshortcuts": "p" }, isPaused ? "Resume" : "Pause"),
            ],
      },
      h(
        "form.tools",
        { onsubmit: submitted(follow) },
        keyField("follow", "Key to follow", key, { "aria-keyshortcuts": "/" }),
        keyTypeChoice("followType", setting("followType")),
        h(
          "label",
          { title: "Otherwise it is followed from this step on" },
          h("input", { type: "checkbox", name: "anywhere", checked: Boolean(setting("anywhere")) }),
          "In every step",
        ),
        h("button", "Follow"),
        key && h("button", { type: "button", onclick: () => follow({}) }, "All keys"),
      ),
      seen.error && notice({ level: "error", text: seen.error.message }),
      seen.silent.map((text) => notice({ level: "warning", text })),
      h(
        "ol.traces",
        { tabindex: 0, "aria-label": "Records", created: (element) => (list = element) },
        seen.traces.map((each) => trace(app, each, key !== null)),
        !seen.traces.length &&
          !seen.error &&
          h("li", empty(seen.error === undefined && !isPaused ? "Asking…" : waiting)),
      ),
      key &&
        seen.missed > 0 &&
        h("p.note", `${count(seen.missed)} more with this key were left out of the sample.`),
    );
  }

  return { draw };
}
