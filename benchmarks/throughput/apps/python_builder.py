"""Headrace's apps again, written with the Python builder."""

import os
import re

import headrace

INPUT, OUTPUT = os.environ["INPUT"], os.environ["OUTPUT"]


def map() -> headrace.Topology:
    topology = headrace.Topology()
    (
        topology.stream(INPUT)
        .filter(lambda _, order: order["amount"] >= 10)
        .map_values(lambda order: order | {"amount": order["amount"] * 100})
        .to(OUTPUT)
    )
    return topology


def window() -> headrace.Topology:
    topology = headrace.Topology()
    (
        topology.stream(INPUT)
        .group_by_key()
        .window("tumbling", size="1m", grace="0s")
        .aggregate(init=lambda: 0, add=lambda total, order: total + order["amount"], store="sums")
        .to(OUTPUT)
    )
    return topology


def wordcount() -> headrace.Topology:
    topology = headrace.Topology()
    (
        topology.stream(INPUT, value="string")
        .flat_map_values(lambda line: re.findall(r"\w+", line.lower()))
        .filter(lambda _, word: word != "the")
        .group_by(lambda _, word: word)
        .count(store="counts")
        .to(OUTPUT)
    )
    return topology


def join() -> headrace.Topology:
    topology = headrace.Topology()
    users = topology.table(os.environ["TABLE"], store="user-rows")
    topology.stream(INPUT).join(users, lambda order, user: order | {"region": user["region"]}).to(OUTPUT)
    return topology


def session() -> headrace.Topology:
    topology = headrace.Topology()
    (
        topology.stream(INPUT)
        .group_by_key()
        .window("session", gap="10s", grace="0s")
        .count(store="visits")
        .to(OUTPUT)
    )
    return topology


def bigstate() -> headrace.Topology:
    topology = headrace.Topology()
    topology.stream(INPUT).group_by_key().count(store="counts").to(OUTPUT)
    return topology
