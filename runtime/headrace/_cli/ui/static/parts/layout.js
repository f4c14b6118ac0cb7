// Places a graph in layers from top to bottom. An edge that skips layers gets a thin place in each that it passes.

export const NODE = { width: 176, height: 46 };
const GAP = { across: 18, down: 30 };
const MARGIN = 16;
const PASSAGE_WIDTH = 8;
const SWEEPS = 4;

const mean = (places) => places.reduce((sum, place) => sum + place.x, 0) / places.length;

function placesOf(ids, links) {
  const places = new Map(ids.map((id) => [id, { id, width: NODE.width, layer: 0, above: [], below: [] }]));
  const parents = Map.groupBy(links, (link) => link.target);
  const children = Map.groupBy(links, (link) => link.source);
  for (const [id, place] of places) {
    place.layer = Math.max(-1, ...(parents.get(id) ?? []).map((link) => places.get(link.source).layer)) + 1;
  }
  // A source stands just above its first reader, however late that comes.
  for (const [id, place] of places) {
    if (!parents.has(id) && children.has(id))
      place.layer = Math.min(...children.get(id).map((link) => places.get(link.target).layer)) - 1;
  }
  return places;
}

function routeOf(source, target) {
  const route = [source];
  for (let layer = source.layer + 1; layer < target.layer; layer++)
    route.push({ width: PASSAGE_WIDTH, layer, above: [], below: [] });
  route.push(target);
  route.slice(1).forEach((place, index) => {
    place.above.push(route[index]);
    route[index].below.push(place);
  });
  return route;
}

// Depth first, so that the branches of a tree never cross.
function layersOf(places) {
  const layers = [];
  const seen = new Set();
  const waiting = [...places.values()].reverse();
  while (waiting.length) {
    const place = waiting.pop();
    if (seen.has(place)) continue;
    seen.add(place);
    (layers[place.layer] ??= []).push(place);
    waiting.push(...place.below.toReversed());
  }
  return layers.filter(Boolean);
}

// Places that would overlap join in a block, which stands at the mean of their wishes.
function spread(layer) {
  const blocks = [];
  let edge = 0;
  for (const place of layer) {
    place.offset = edge + place.width / 2;
    edge += place.width + GAP.across;
    let block = { places: [place], sum: place.wish - place.offset };
    while (
      blocks.length &&
      blocks.at(-1).sum / blocks.at(-1).places.length > block.sum / block.places.length
    ) {
      const before = blocks.pop();
      block = { places: [...before.places, ...block.places], sum: before.sum + block.sum };
    }
    blocks.push(block);
  }
  for (const { places, sum } of blocks)
    for (const place of places) place.x = place.offset + sum / places.length;
}

function sweep(layers, side) {
  for (const layer of layers) {
    for (const place of layer) place.wish = place[side].length ? mean(place[side]) : place.x;
    spread(layer.sort((one, other) => one.wish - other.wish));
  }
}

/** `ids` has parents first. A place's x is its middle, and its y is its top. A route is the places that a link passes. */
export function layOut(ids, links) {
  const places = placesOf(ids, links);
  const routes = links.map((link) => routeOf(places.get(link.source), places.get(link.target)));
  const layers = layersOf(places);
  const all = layers.flat();
  for (const place of all) place.wish = 0;
  layers.forEach(spread);
  sweep(layers, "above");
  for (let round = 0; round < SWEEPS; round++) {
    sweep(layers.toReversed(), "below");
    sweep(layers, "above");
  }
  const left = Math.min(...all.map((place) => place.x - place.width / 2));
  for (const place of all) {
    place.x += MARGIN - left;
    place.y = MARGIN + place.layer * (NODE.height + GAP.down);
  }
  const width = Math.max(...all.map((place) => place.x + place.width / 2)) + MARGIN;
  return { places, routes, layers, width, height: layers.at(-1)[0].y + NODE.height + MARGIN };
}
