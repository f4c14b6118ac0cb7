// Not a module, so that it runs before the first paint, and the other theme never flashes. The choice is a
// cookie, since each start of the console has another port, and only cookies are shared between ports.
document.documentElement.dataset.theme =
  document.cookie.match(/headrace-theme=(light|dark)/)?.[1] ?? "system";
