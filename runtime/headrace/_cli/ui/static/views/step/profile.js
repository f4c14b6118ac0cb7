// The lines in which a step spends its time, sampled when asked.

import { ask } from "../../core/api.js";
import { h, redraw } from "../../core/dom.js";
import { span } from "../../core/format.js";
import { empty, meter, notice, panel } from "../../parts/bits.js";
import { table } from "../../parts/table.js";

const where = (line) => [
  h("span", { class: !line.isUsers && "muted" }, h("b", line.function), " ", h("span.muted", line.place)),
  line.text && h("code.source-line", line.text),
];

const COLUMNS = [
  { title: "Line", cell: where },
  { title: "Of its time", width: "7rem", isNumber: true, cell: (line) => meter(line.share) },
];

export function profiler(app, signal) {
  let [profile, error, isBusy] = [null, null, false];

  async function sample(step) {
    if (isBusy) return;
    isBusy = true;
    redraw();
    [profile, error] = await ask("profile", { app, step }, signal);
    isBusy = false;
    redraw();
  }

  function result() {
    if (error) return notice({ level: "error", text: error.message });
    if (!profile) return empty("Sample the running threads to see which lines take this step's time.");
    return [
      profile.silent.map((text) => notice({ level: "warning", text })),
      profile.lines.length
        ? [
            h(
              "div.rows",
              table(COLUMNS, profile.lines, () => ({})),
            ),
            h("p.note", `Threads spent ${span(profile.seconds)} in this step meanwhile.`),
          ]
        : empty("No sample found a thread in this step."),
    ];
  }

  return {
    draw: (step) =>
      panel(
        "Profile",
        { tools: h("button", { onclick: () => sample(step) }, isBusy ? "Sampling…" : "Sample for 2 s") },
        result(),
      ),
  };
}
