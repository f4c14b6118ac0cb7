// A step's store, by key, prefix or range. It is read when asked, and does not refresh by itself.

import { ask } from "../../core/api.js";
import { h, redraw } from "../../core/dom.js";
import { count, eventTime, plural, timeOfDay, windowSpan } from "../../core/format.js";
import { changeSettings, setting } from "../../core/route.js";
import { empty, json, notice, panel } from "../../parts/bits.js";
import { table } from "../../parts/table.js";
import { choice, keyField, keyTypeChoice, submitted } from "./keys.js";

const PAGE_ROWS = 50;
const WAYS = { key: "Key", prefix: "Prefix", range: "Range" };
const FIELDS = {
  key: { key: "Key, or empty for all" },
  prefix: { prefix: "Prefix" },
  range: { from: "From", to: "To" },
};
const NO_KEYS = { key: null, prefix: null, from: null, to: null };

function keyOf(row) {
  const [, key, start, end] = row.key.match(/^\{"key":(.*),"start":(\d+),"end":(\d+|null)\}$/s) ?? [];
  if (key === undefined) return h("code.key", row.key);
  return h(
    "span",
    { title: row.key },
    h("code.key", key),
    h("span.window", windowSpan(Number(start), JSON.parse(end))),
  );
}

const COLUMNS = [
  { title: "Key", width: "28%", cell: keyOf },
  { title: "Value", cell: (row) => json(row.value) },
  {
    title: "Timestamp",
    width: "9.25rem",
    isNumber: true,
    isOptional: true,
    cell: (row) =>
      h("span.muted", { title: `In partition ${count(row.partition)}` }, eventTime(row.timestamp)),
  },
];

export function storeBrowser(app, signal) {
  let read = { query: null };

  async function readPage() {
    const mine = Object.assign(read, { isBusy: true, error: null });
    const [page, error] = await ask(
      "store",
      { app, ...JSON.parse(mine.query), limit: PAGE_ROWS, after: mine.next },
      signal,
    );
    Object.assign(
      mine,
      { isBusy: false, error },
      page && { rows: [...mine.rows, ...page.rows], next: page.next, at: Date.now() / 1000 },
    );
    // A page may be empty and still not be the last.
    if (mine === read && page?.next && !page.rows.length) readPage();
    redraw();
  }

  function outcome() {
    if (read.error) return notice({ level: "error", text: read.error.message });
    if (read.isBusy && !read.rows.length) return empty("Reading…");
    if (!read.rows.length) return empty("It has no such rows.");
    return null;
  }

  function more() {
    if (!read.isBusy) readPage();
    redraw();
  }

  function draw(stores) {
    const store = stores.includes(setting("store")) ? setting("store") : stores[0];
    const way = Object.hasOwn(WAYS, setting("by")) ? setting("by") : "key";
    const keys = Object.keys(FIELDS[way]).map((name) => [name, setting(name)]);
    const query = JSON.stringify({ store, keyType: setting("keyType"), ...Object.fromEntries(keys) });
    if (query !== read.query) {
      read = { query, rows: [], next: null };
      readPage();
    }
    const onsubmit = submitted((fields) => {
      read = { query: null };
      changeSettings({ ...NO_KEYS, ...fields, keyType: fields.keyType === "string" ? null : fields.keyType });
    });
    const storeChoice = () =>
      choice(
        "store",
        "Name of the store",
        Object.fromEntries(stores.map((name) => [name, name])),
        store,
        (event) => changeSettings({ store: event.target.value }),
      );
    return panel(
      "Store",
      { tools: stores.length > 1 ? storeChoice() : h("code.muted", store) },
      h(
        "form.tools",
        { onsubmit },
        choice("by", "Read by", WAYS, way, (event) => changeSettings({ ...NO_KEYS, by: event.target.value })),
        Object.entries(FIELDS[way]).map(([name, label]) =>
          keyField(name, label, setting(name), { key: name }),
        ),
        keyTypeChoice("keyType", setting("keyType")),
        h("button", "Read"),
      ),
      read.rows.length > 0 &&
        h(
          "div.rows",
          { tabindex: 0 },
          table(COLUMNS, read.rows, () => ({})),
        ),
      outcome(),
      read.rows.length > 0 &&
        h(
          "p.note.tools.spread",
          h(
            "span",
            `${read.next ? "The first " : ""}${plural(read.rows.length, "row")}, as committed at ${timeOfDay(read.at)}.`,
          ),
          read.next && h("button.small", { onclick: more }, read.isBusy ? "Reading…" : "More"),
        ),
    );
  }

  return { draw };
}
