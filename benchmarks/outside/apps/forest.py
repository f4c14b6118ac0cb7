"""A small forest of decision trees."""

import numpy as np

FEATURES, _TREES, _DEPTH = 16, 50, 4
_chance = np.random.default_rng(1)
_FOREST = [
    (
        _chance.integers(FEATURES, size=2**_DEPTH),
        _chance.normal(size=2**_DEPTH),
        _chance.random(size=2**_DEPTH),
    )
    for _ in range(_TREES)
]


def predict(rows):
    """Takes a list of rows. The children of node n are 2n and 2n + 1."""
    table = np.array(rows)
    each, total = np.arange(len(table)), np.zeros(len(table))
    for features, thresholds, leaves in _FOREST:
        node = np.ones(len(table), dtype=int)
        for _ in range(_DEPTH):
            node = 2 * node + (table[each, features[node]] > thresholds[node])
        total += leaves[node - 2**_DEPTH]
    return total[:, None] / _TREES


def score_one(value):
    return predict([value["features"]]).item()


def score_many(values):
    return predict([value["features"] for value in values])[:, 0]
