"""A small neural network, through mapBatch and through mapValues."""

import os

import numpy as np

import headrace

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


def map_batch():
    topology = headrace.Topology()
    topology.stream(os.environ["INPUT"]).map_batch(score_many).to(os.environ["OUTPUT"])
    return topology


def map_values():
    topology = headrace.Topology()
    topology.stream(os.environ["INPUT"]).map_values(score_one).to(os.environ["OUTPUT"])
    return topology
