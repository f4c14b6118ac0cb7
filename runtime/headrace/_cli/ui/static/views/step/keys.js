// Keys, as the forms of live records and stores take them.

import { h } from "../../core/dom.js";
import { changeSettings } from "../../core/route.js";

const KEY_TYPES = { string: "Text", json: "JSON", base64: "Base64" };

export function choice(name, label, options, value, onchange) {
  return h(
    "select",
    { name, value, onchange, "aria-label": label },
    Object.entries(options).map(([each, words]) => h("option", { value: each }, words)),
  );
}

export const keyTypeChoice = (name, value) => choice(name, "Type of the key", KEY_TYPES, value ?? "string");

export const keyField = (name, label, value, more) =>
  h("input", {
    name,
    value: value ?? "",
    placeholder: label,
    "aria-label": label,
    spellcheck: "false",
    autocomplete: "off",
    ...more,
  });

/** Gives a form's fields to `take` in place of sending them. */
export const submitted = (take) => (event) => {
  event.preventDefault();
  take(Object.fromEntries(new FormData(event.target)));
};

/** Buttons that follow a key, given as JSON text, or look it up. One that was cut short can do neither. */
export function keyActions(json, store) {
  if (json === null || json.endsWith("…")) return null;
  const [key, type] = /^"[^"\\]+"$/.test(json) ? [json.slice(1, -1), null] : [json, "json"];
  const action = (words, field, settings) => {
    const onclick = () => {
      changeSettings(settings);
      document.querySelector(`[name="${field}"]`).scrollIntoView({ block: "nearest" });
    };
    return h("button.small", { onclick, "aria-label": `${words} ${json}` }, words);
  };
  return [
    action("Follow", "follow", { follow: key, followType: type }),
    store &&
      action("Read", "key", { store, by: "key", key, keyType: type, from: null, to: null, prefix: null }),
  ];
}
