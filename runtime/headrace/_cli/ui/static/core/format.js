// Figures as text. What is unknown is a dash, and what is small but not zero never rounds to zero.

export const UNKNOWN = "–";

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const twoDigits = new Intl.NumberFormat("en", { maximumSignificantDigits: 2 });

const ifKnown = (format) => (value) => (value === null || value === undefined ? UNKNOWN : format(value));

export const count = ifKnown((value) => whole.format(value));

export const amount = ifKnown((value) => {
  if (value > 0 && value < 0.01) return "<0.01";
  return (value < 10 ? twoDigits : value < 10_000 ? whole : compact).format(value);
});

export const rate = ifKnown((value) => `${amount(value)}/s`);

export const percent = ifKnown((share) => {
  if (share > 0 && share < 0.001) return "<0.1%";
  return `${(share * 100).toFixed(share > 0 && share < 0.0995 ? 1 : 0)}%`;
});

// Each unit of time: the seconds from which it is used, its own seconds, and its name.
const SPANS = [
  [172_800, 86_400, "d"],
  [7200, 3600, "h"],
  [120, 60, "min"],
  [1, 1, "s"],
  [1e-3, 1e-3, "ms"],
  [0, 1e-6, "µs"],
];

export const span = ifKnown((seconds) => {
  if (seconds <= 0) return "0 s";
  const [, size, unit] = SPANS.find(([least]) => seconds >= least);
  return `${amount(seconds / size)} ${unit}`;
});

export const ago = (then, now) => (now - then < 1 ? "just now" : `${span(Math.round(now - then))} ago`);

export const bytes = ifKnown((size) => {
  if (size < 1000) return `${size} B`;
  return size < 1e6 ? `${amount(size / 1e3)} kB` : `${amount(size / 1e6)} MB`;
});

export const eventTime = ifKnown((milliseconds) => {
  const date = new Date(milliseconds);
  return Number.isNaN(date.getTime())
    ? String(milliseconds)
    : date.toISOString().replace("T", " ").slice(0, -5);
});

// A window that counts records has their numbers as its ends, and those are far below any date of this century.
const isDate = (end) => end > 1e11;

export function windowSpan(start, end) {
  const [from, to] = [start, end].map((each) =>
    each === null ? "open" : isDate(start) ? eventTime(each) : String(each),
  );
  return `${from} to ${isDate(start) && to.startsWith(from.slice(0, 11)) ? to.slice(11) : to}`;
}

export const timeOfDay = ifKnown((seconds) => eventTime(seconds * 1000).slice(-8));

export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

export const ratio = (part, all) => (all === null ? UNKNOWN : `${count(part)}/${count(all)}`);
