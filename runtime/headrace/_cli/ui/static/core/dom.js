// Views describe elements with h(), and redraw() changes only what differs, so that focus, selection, scroll and
// typed text outlast a refresh. A string always becomes a text node: nothing here parses markup.

const SVG = "http://www.w3.org/2000/svg";
const drawn = new WeakMap();
let draw = () => {};
let inUse = [];

/**
 * `selector` is a tag with classes, such as "td.number". Properties are attributes, except for `key` (identity
 * in a list), `style` (an object), `value`, `checked`, `on…` (handlers) and `created` (called once with the element).
 */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const given = children[0]?.constructor === Object && !children[0].tag ? children.shift() : {};
  const { key, created, ...properties } = given;
  properties.class = [...classes, given.class].flat().filter(Boolean).join(" ") || null;
  return { tag, key, created, properties, children };
}

export function drawWith(root, describe) {
  draw = () => {
    const callbacks = [];
    // Asking for the selection lays the page out, which must not happen for every row that moves.
    inUse = [document.activeElement, getSelection().anchorNode];
    patchChildren(root, [describe()], callbacks);
    for (const callback of callbacks) callback();
  };
}

export function redraw() {
  draw();
}

// A child with no key is known by its place in the nested lists, so a sibling that comes or goes does not shift it.
function identify(children, place, found) {
  children.forEach((child, index) => {
    if (Array.isArray(child)) identify(child, `${place}${index}.`, found);
    else if (child !== null && child !== undefined && child !== false && child !== "") {
      let identity = `${place}${child.key === undefined ? index : `=${child.key}`} ${child.tag}`;
      while (found.has(identity)) identity += "+";
      found.set(identity, child);
    }
  });
  return found;
}

function patchChildren(parent, children, callbacks) {
  const wanted = identify(children, "", new Map());
  const nodes = recordOf(parent).nodes;
  for (const [identity, node] of nodes) {
    if (!wanted.has(identity)) {
      nodes.delete(identity);
      node.remove();
    }
  }
  let next = parent.firstChild;
  for (const [identity, child] of wanted) {
    if (!nodes.has(identity)) nodes.set(identity, create(parent, child, callbacks));
    const node = nodes.get(identity);
    // Moving a node would drop its focus and selection, so its siblings move around it.
    if (node === next || inUse.some((each) => node.contains(each))) next = node.nextSibling;
    else parent.insertBefore(node, next);
    if (child.tag) {
      patchChildren(node, child.children, callbacks);
      patchProperties(node, child.properties);
    } else if (node.data !== String(child)) node.data = child;
  }
}

function recordOf(element) {
  if (!drawn.has(element)) drawn.set(element, { nodes: new Map(), properties: {} });
  return drawn.get(element);
}

function create(parent, { tag, created }, callbacks) {
  if (!tag) return document.createTextNode("");
  const isSvg = tag === "svg" || parent.namespaceURI === SVG;
  const element = isSvg ? document.createElementNS(SVG, tag) : document.createElement(tag);
  if (created) callbacks.push(() => created(element));
  return element;
}

function patchProperties(element, properties) {
  const record = recordOf(element);
  for (const name in { ...record.properties, ...properties }) {
    const value = properties[name] ?? null;
    const before = record.properties[name] ?? null;
    if (value === before) continue;
    if (name === "style") {
      for (const each in { ...before, ...value }) {
        if (value?.[each] !== before?.[each]) element.style.setProperty(each, value?.[each] ?? "");
      }
    } else if (name.startsWith("on") || name === "value" || name === "checked") element[name] = value;
    else if (value === null || value === false) element.removeAttribute(name);
    else element.setAttribute(name, value);
  }
  record.properties = properties;
}
