// Opens the view that the address names, keeps its data fresh, and draws it.
// A view is { path, parameters, draw(data) }. Whatever else it starts must end with the signal that it is given.

import { poll } from "./core/api.js";
import { drawWith, redraw } from "./core/dom.js";
import { listenForKeys } from "./core/keys.js";
import { currentRoute } from "./core/route.js";
import { frame } from "./parts/frame.js";
import { failuresView } from "./views/failures.js";
import { fleetView } from "./views/fleet.js";
import { overviewView } from "./views/overview.js";
import { placementView } from "./views/placement.js";
import { stepView } from "./views/step/step.js";

const POLL_MS = 2000;
const VIEWS = {
  fleet: fleetView,
  overview: overviewView,
  step: stepView,
  placement: placementView,
  failures: failuresView,
};

let shown = null;

function open() {
  const route = currentRoute();
  if (route.path === shown?.route.path) return redraw();
  const isFirst = !shown;
  shown?.lifetime.abort();
  const lifetime = new AbortController();
  const view = VIEWS[route.name]?.(route, lifetime.signal);
  const state = (shown = { route, view, lifetime, data: null, error: null });
  if (view) {
    poll(
      () => [view.path, view.parameters],
      POLL_MS,
      lifetime.signal,
      (data, error) => {
        Object.assign(state, { data: data ?? state.data, error });
        redraw();
      },
    );
  }
  redraw();
  document.title = [route.title, route.app, "Headrace"].filter(Boolean).join(" · ");
  scrollTo(0, 0);
  if (!isFirst) document.querySelector("main").focus({ preventScroll: true });
}

drawWith(document.getElementById("page"), () => frame(shown));
addEventListener("hashchange", open);
listenForKeys();
open();
