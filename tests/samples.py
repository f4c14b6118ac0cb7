"""Manifests and reference answers that several tiers use. Shares no code with the runtime."""

import re
import sys
from collections import Counter
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[1]
EXAMPLES = ROOT / "examples"
BOOK = EXAMPLES / "wordcount/book.txt"
WORDCOUNT = EXAMPLES / "wordcount/streamapp.yaml"
HEADRACE = Path(sys.executable).with_name("headrace")

# Python's compiler compares every keyword with every other, which takes seconds.
SLOW_TO_COMPILE = "f(" + ",".join(f"k{number}=0" for number in range(30_000)) + ")"
# It also copies a finally block for each way out of its try, which takes gigabytes.
LARGE_WHEN_COMPILED = "def f():\n try:\n" + "  if a: return\n" * 5000 + " finally:\n" + "  a()\n" * 20_000


def manifest(topology=None, name="app", **spec):
    """A StreamApp as plain data. `topology` is YAML text or a list of steps."""
    steps = yaml.safe_load(topology) if isinstance(topology, str) else topology
    return {
        "apiVersion": "headrace.dev/v1alpha1",
        "kind": "StreamApp",
        "metadata": {"name": name},
        "spec": {"kafka": {"bootstrapServers": "kafka:9092"}, "topology": steps, **spec},
    }


def book_lines():
    return BOOK.read_text(encoding="utf-8").splitlines()


def count_words(lines):
    return Counter(word for line in lines for word in re.findall(r"\w+", line.lower()) if word != "the")
