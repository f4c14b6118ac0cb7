"""A small neural network."""

import numpy as np

FEATURES = 16
_chance = np.random.default_rng(1)
_LAYERS = [
    (_chance.normal(size=(inputs, outputs)) / inputs**0.5, _chance.normal(size=outputs))
    for inputs, outputs in ((FEATURES, 64), (64, 32), (32, 1))
]


def predict(rows):
    """Takes one row of features, or a list of rows."""
    signal = np.array(rows)
    for weights, bias in _LAYERS[:-1]:
        signal = np.maximum(signal @ weights + bias, 0)
    weights, bias = _LAYERS[-1]
    return 1 / (1 + np.exp(-(signal @ weights + bias)))


def score_one(value):
    return predict(value["features"]).item()


def score_many(values):
    return predict([value["features"] for value in values])[:, 0]
