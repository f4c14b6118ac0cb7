// The topology, with rates on its edges and each step's share of the time.

import { h, redraw } from "../core/dom.js";
import { percent } from "../core/format.js";
import { stepLink } from "../core/route.js";
import { panel } from "./bits.js";
import { NODE, layOut } from "./layout.js";

const LEAST_READABLE_SCALE = 0.85;
const ZOOM_STEP = 1.4;

const shortened = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);

export const isSlow = (node) => node.isBottleneck || node.isSlowest;

/** What is remarkable about a step, the gravest first, as [level, words]. */
export function flagsOf(node) {
  return [
    node.isBottleneck ? ["warning", "bottleneck"] : node.isSlowest && ["warning", "slowest"],
    node.errorRate > 0 && ["error", "failing"],
    node.isHeldBack && ["warning", "held back"],
    node.hotShare !== null && ["warning", "hot key"],
  ].filter(Boolean);
}

function edge(link, route) {
  const [first, last] = [route[0], route.at(-1)];
  let d = `M${first.x} ${first.y + NODE.height}`;
  route.slice(1).forEach((place, index) => {
    const middle = (route[index].y + NODE.height + place.y) / 2;
    d += `C${route[index].x} ${middle} ${place.x} ${middle} ${place.x} ${place.y - (place === last ? 4 : 0)}`;
    if (place !== last) d += `v${NODE.height}`;
  });
  const width = 1 + Math.min(2.5, Math.log10(1 + (link.flow ?? 0)) / 2);
  return h(
    "g.edge",
    { key: `${link.source}\n${link.target}`, class: link.flow === 0 && "still" },
    h("path", { d, "stroke-width": width.toFixed(1) }),
    h("path.tip", { d: `M${last.x} ${last.y}l-4 -6h8z` }),
  );
}

// Where edges meet, their labels stand at the end at which they are apart.
function edgeLabel(link, route) {
  const [source, next] = route;
  const isAtSource = next.above.length > 1;
  const x = isAtSource && source.below.length > 1 ? (source.x + next.x) / 2 : (isAtSource ? source : next).x;
  const y = isAtSource ? source.y + NODE.height + 14 : next.y - 11;
  const isLeft = x < (isAtSource ? next : source).x - 1;
  return h(
    "text.rate",
    {
      key: `${link.source}\n${link.target}`,
      x: x + (isLeft ? -8 : 8),
      y,
      "text-anchor": isLeft ? "end" : "start",
    },
    link.label,
  );
}

export function topologyGraph(app) {
  let shape = null;
  let layout = null;
  let scroller = null;
  let scale = null;
  let current = null;

  const elementOf = (id) => scroller.querySelector(`[data-step="${CSS.escape(id)}"]`);

  function centre(id) {
    const [box, frame] = [elementOf(id).getBoundingClientRect(), scroller.getBoundingClientRect()];
    scroller.scrollBy(
      box.x + box.width / 2 - frame.x - frame.width / 2,
      box.y + box.height / 2 - frame.y - frame.height / 2,
    );
  }

  function zoom(factor) {
    const before = scroller.firstChild.clientWidth / layout.width;
    const [x, y] = [
      scroller.scrollLeft + scroller.clientWidth / 2,
      scroller.scrollTop + scroller.clientHeight / 2,
    ];
    const whole = Math.min(1, scroller.clientWidth / layout.width, scroller.clientHeight / layout.height);
    scale = Math.min(2, Math.max(whole, before * factor));
    redraw();
    scroller.scrollTo(
      (x * scale) / before - scroller.clientWidth / 2,
      (y * scale) / before - scroller.clientHeight / 2,
    );
  }

  function move(event, place) {
    const along = (next, side) => (next && next.id === undefined ? along(next[side][0], side) : next);
    const beside = layout.layers
      .find((layer) => layer.includes(place))
      .filter((each) => each.id !== undefined);
    const targets = {
      ArrowUp: along(place.above[0], "above"),
      ArrowDown: along(place.below[0], "below"),
      ArrowLeft: beside[beside.indexOf(place) - 1],
      ArrowRight: beside[beside.indexOf(place) + 1],
    };
    if (!(event.key in targets)) return;
    event.preventDefault();
    if (!targets[event.key]) return;
    current = targets[event.key].id;
    redraw();
    elementOf(current).focus();
  }

  function box(node, mostShare, isTabStop, isDimmed) {
    const { step, share } = node;
    const place = layout.places.get(step.id);
    const flags = flagsOf(node);
    const summary = [
      step.id,
      step.verb,
      share === null ? "time unknown" : `${percent(share)} of the time`,
      ...flags.map(([, words]) => words),
    ].join(", ");
    const topics = [...step.reads, ...step.writes];
    const detail =
      topics.length && !flags.length
        ? `${step.reads.length ? "from" : "to"} ${topics.join(", ")}`
        : step.verb;
    return h(
      "a.node",
      {
        key: step.id,
        href: stepLink(app, step.id),
        class: [
          isSlow(node) && "slowest",
          node.isBottleneck && "bottleneck",
          topics.length > 0 && "end",
          isDimmed && "dimmed",
        ],
        transform: `translate(${place.x - NODE.width / 2} ${place.y})`,
        tabindex: isTabStop ? 0 : -1,
        "data-step": step.id,
        "aria-label": summary,
        onkeydown: (event) => move(event, place),
      },
      h("title", summary),
      h("rect.box", { ...NODE, rx: 6 }),
      h("text.name", { x: 10, y: 18 }, shortened(step.id, 17)),
      h("text.share", { x: NODE.width - 10, y: 18 }, percent(share)),
      h("text.detail", { x: 10, y: 34 }, shortened(detail, flags.length ? 14 : 26)),
      flags.length > 0 &&
        h(
          "text.flag",
          { x: NODE.width - 10, y: 34, class: flags[0][0] },
          flags[0][1],
          flags.length > 1 && ` +${flags.length - 1}`,
        ),
      share > mostShare / 20 &&
        h("rect.time", {
          x: 10,
          y: NODE.height - 6,
          height: 2.5,
          rx: 1,
          width: ((NODE.width - 20) * share) / mostShare,
        }),
    );
  }

  /** A link's `flow` sets its width, and its `label` stands beside it. Steps that are not among `matches` are dimmed. */
  function draw(nodes, links, matches) {
    const ids = nodes.map((node) => node.step.id);
    const newShape = JSON.stringify([ids, links.map((link) => [link.source, link.target])]);
    if (newShape !== shape) [shape, layout] = [newShape, layOut(ids, links)];
    const slow = nodes.find((node) => node.isBottleneck) ?? nodes.find(isSlow);
    const tabStop = layout.places.has(current) ? current : (slow?.step.id ?? ids[0]);
    const mostShare = Math.max(...nodes.map((node) => node.share));
    const width = scale
      ? `${layout.width * scale}px`
      : `clamp(${layout.width * LEAST_READABLE_SCALE}px, 100%, ${layout.width}px)`;
    const created = (element) => {
      scroller = element;
      centre(tabStop);
    };
    const tools = [
      slow &&
        h("button", { onclick: () => centre(slow.step.id) }, slow.isBottleneck ? "Bottleneck" : "Slowest"),
      h("button", { onclick: () => zoom(0) }, "Fit"),
      h("button", { onclick: () => zoom(1 / ZOOM_STEP), "aria-label": "Zoom out" }, "−"),
      h("button", { onclick: () => zoom(ZOOM_STEP), "aria-label": "Zoom in" }, "+"),
    ];
    const drawing = h(
      "svg",
      { viewBox: `0 0 ${layout.width} ${layout.height}`, style: { width } },
      links.map((link, index) => edge(link, layout.routes[index])),
      links.map((link, index) => edgeLabel(link, layout.routes[index])),
      nodes.map((node) => box(node, mostShare, node.step.id === tabStop, !matches.includes(node))),
    );
    return panel("Topology", { tools }, h("div.graph", { created }, drawing));
  }

  return { draw, centre };
}
