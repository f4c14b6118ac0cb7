// A table. A column is { title, cell(row), width, isNumber, isOptional, sortBy(row) }, and narrow tables
// leave the optional ones out. The order is kept in the address.

import { h } from "../core/dom.js";
import { changeSettings, setting } from "../core/route.js";

const collator = new Intl.Collator("en", { numeric: true });
const nameOf = (column) => column.title.toLowerCase();
const classOf = (column) => [column.isNumber && "number", column.isOptional && "optional"];

function directionOf(column) {
  return { [nameOf(column)]: 1, [`-${nameOf(column)}`]: -1 }[setting("sort")] ?? 0;
}

// Unknown values come last in either direction.
function sorted(rows, columns) {
  const column = columns.find((each) => each.sortBy && directionOf(each));
  if (!column) return rows;
  const direction = directionOf(column);
  return rows.toSorted((one, other) => {
    const [a, b] = [column.sortBy(one), column.sortBy(other)];
    if (a === null || b === null) return (a === null) - (b === null);
    return direction * (typeof a === "string" ? collator.compare(a, b) : a - b);
  });
}

function heading(column) {
  const direction = column.sortBy && directionOf(column);
  const orders = column.isNumber
    ? [`-${nameOf(column)}`, nameOf(column)]
    : [nameOf(column), `-${nameOf(column)}`];
  const onclick = () => changeSettings({ sort: orders[orders.indexOf(setting("sort")) + 1] });
  return h(
    "th",
    {
      scope: "col",
      class: classOf(column),
      style: { width: column.width },
      "aria-sort": { 1: "ascending", "-1": "descending" }[direction],
    },
    column.sortBy ? h("button", { onclick }, column.title) : column.title,
  );
}

export function table(columns, rows, propertiesOf) {
  const line = (row, index) =>
    h(
      "tr",
      propertiesOf(row),
      columns.map((column) => h("td", { class: classOf(column) }, column.cell(row, index))),
    );
  return h("table", h("thead", h("tr", columns.map(heading))), h("tbody", sorted(rows, columns).map(line)));
}

/** Tab stops at the first row alone, so a long table is no trap. The arrows, and j and k, reach the others. */
export const rowLink = (index, properties, ...text) =>
  h("a", { ...properties, "data-row": "", tabindex: index ? -1 : 0 }, text);
