// Lines over time. The drawing stretches to its box, so its labels are HTML. An unknown value leaves a gap.

import { h, redraw } from "../core/dom.js";
import { timeOfDay } from "../core/format.js";
import { empty } from "./bits.js";

const LEAST_SECONDS = 60;
let pointer = null;

function pathOf(values, x, top) {
  return values
    .map((value, index) => {
      if (value === null) return "";
      const point = `${x(index).toFixed(2)} ${(100 - (100 * value) / top).toFixed(1)}`;
      // A line of no length keeps a lone point visible.
      return (values[index - 1] ?? null) === null ? `M${point}h0` : `L${point}`;
    })
    .join("");
}

const stretched = (...shapes) =>
  h("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": "true" }, shapes);

function roundedUp(value) {
  const unit = 10 ** Math.floor(Math.log10(value));
  return unit * [1, 2, 3, 4, 5, 6, 8, 10].find((multiple) => unit * multiple >= value * 0.999);
}

export function sparkline(values, level) {
  const x = (index) => (100 * index) / Math.max(1, values.length - 1);
  return h(
    "span.sparkline",
    { class: level },
    stretched(h("path.line", { d: pathOf(values, x, Math.max(...values, 0) || 1) })),
  );
}

/** `lines` are { name, values }, `marks` are { at, level, label, text }, and the axis reaches at least `least`. */
export function chart({ times, lines, format, least, target = null, marks = [], isTall = false }) {
  const known = lines.flatMap((line) => line.values).filter((value) => value !== null);
  const end = times.at(-1);
  const start = Math.min(times[0], end - LEAST_SECONDS);
  const place = (time) => Math.min(100, (100 * (time - start)) / (end - start));
  const top = roundedUp(Math.max(...known, least, (target ?? 0) * 1.1));
  const pointed = pointer === null ? -1 : times.findIndex((time) => place(time) >= pointer);
  const point = (value) => {
    pointer = value;
    redraw();
  };
  const plot = () =>
    h(
      "div.plot",
      {
        onpointermove: ({ currentTarget, clientX }) =>
          point((100 * (clientX - currentTarget.getBoundingClientRect().left)) / currentTarget.clientWidth),
        onpointerleave: () => point(null),
      },
      h("span.top", format(top)),
      h("span.bottom", "0"),
      target !== null && h("span.target", { style: { bottom: `${(100 * target) / top}%` } }),
      stretched(
        lines.map((line, number) =>
          h("path.line", {
            class: number > 0 && "second",
            d: pathOf(line.values, (index) => place(times[index]), top),
          }),
        ),
      ),
      marks
        .filter((mark) => mark.at >= start)
        .map((mark) =>
          h(
            "span.mark",
            { class: mark.level, title: mark.text, style: { left: `${place(mark.at)}%` } },
            h("b", mark.label),
          ),
        ),
      pointed >= 0 && h("span.cursor", { style: { left: `${place(times[pointed])}%` } }),
    );
  return h(
    "figure.chart",
    { class: isTall && "tall" },
    h(
      "figcaption",
      lines.map((line, number) =>
        h(
          "span",
          { class: [(lines.length > 1 || target !== null) && "legend", number > 0 && "second"] },
          `${line.name} `,
          h("b", format(line.values.at(pointed))),
        ),
      ),
      target !== null && h("span.legend.target", "Target ", h("b", format(target))),
      pointed >= 0 && h("time", timeOfDay(times[pointed])),
    ),
    known.length
      ? [plot(), h("div.axis", h("time", timeOfDay(start)), h("time", timeOfDay(end)))]
      : empty("No readings."),
  );
}
