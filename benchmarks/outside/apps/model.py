"""The model that MODEL names, through mapBatch and through mapValues."""

import importlib
import os

import headrace

_model = importlib.import_module(os.environ["MODEL"])


def map_batch():
    topology = headrace.Topology()
    topology.stream(os.environ["INPUT"]).map_batch(_model.score_many).to(os.environ["OUTPUT"])
    return topology


def map_values():
    topology = headrace.Topology()
    topology.stream(os.environ["INPUT"]).map_values(_model.score_one).to(os.environ["OUTPUT"])
    return topology
