// The keyboard. An element names its own shortcut in aria-keyshortcuts, and a row's link has data-row.

const ROW_STEPS = { j: 1, k: -1 };
const ARROW_STEPS = { ArrowDown: 1, ArrowUp: -1, Home: -Infinity, End: Infinity };

export const SHORTCUTS = [
  ["a", "All apps"],
  ["1 2 3", "An app's overview, placement and failures"],
  ["/", "Filter, or follow a key"],
  ["j k", "Next and previous row. Enter opens it."],
  ["← ↑ ↓ →", "Move in the graph"],
  ["p", "Pause or resume live records"],
  ["t", "Change the theme"],
  ["Esc", "Leave a field, or close this"],
  ["?", "Show these shortcuts"],
];

function moveInRows(step) {
  const rows = [...document.querySelectorAll("[data-row]")];
  const at = rows.indexOf(document.activeElement);
  rows[at < 0 ? 0 : Math.min(rows.length - 1, Math.max(0, at + step))]?.focus();
}

function actionFor({ key, target }) {
  if (target.matches("input:not([type=checkbox]), select")) {
    if (key === "Escape") return () => target.blur();
    return target.type === "search" && ["ArrowDown", "Enter"].includes(key) && (() => moveInRows(1));
  }
  const step = ROW_STEPS[key] ?? (target.matches("[data-row]") && ARROW_STEPS[key]);
  if (step) return () => moveInRows(step);
  const element = document.querySelector(`[aria-keyshortcuts="${CSS.escape(key)}"]`);
  return (
    element && (() => (element.matches("input") ? (element.focus(), element.select()) : element.click()))
  );
}

export function listenForKeys() {
  addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]")) return;
    const action = actionFor(event);
    if (action) {
      event.preventDefault();
      action();
    }
  });
}
