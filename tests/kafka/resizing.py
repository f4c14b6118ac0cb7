"""Helpers for tests that change the partitions of a running app."""

import json

from tests.harness.waiting import wait_for
from tests.kafka.counting import COUNT_STEPS

# A thread dies once at each stage, after the commit with which its tasks answer it, and once within a copy.
CRASHES = """
import os, signal
from headrace._engine import bequest
from headrace._kafka import thread

bequest._LARGEST_PAGE = 4
commit, copy_page, pages = thread.StreamThread._commit, bequest.Bequest.copy_page, []

def die_once(name):
    try:
        open(f"{os.environ['MARKS']}/{name}", "x").close()
    except FileExistsError:
        return
    os.kill(os.getpid(), signal.SIGKILL)

def crashing_commit(self):
    commit(self)
    if (stage := self.services.watch.resizes.stage) != "tidied" and self.tasks.running():
        die_once(stage)

def crashing_copy(self, writer):
    pages.append(copy_page(self, writer))
    if len(pages) == 3:
        writer._state.flush()
        die_once("page")
    return pages[-1]

thread.StreamThread._commit, bequest.Bequest.copy_page = crashing_commit, crashing_copy
"""
# The new partitions are never said to have caught up, so the resize waits before its switch.
NEVER_SWITCHES = """
from headrace._kafka.resizing.successors import Successors
Successors.vetted = frozenset()
"""


def counting_in(partitions):
    return COUNT_STEPS.replace("- groupBy", f"- repartition: {{partitions: {partitions}}}\n    - groupBy")


def internal_topics(app):
    """The changelogs and the repartition topics, with their partition counts."""
    topics = app.kafka.admin.list_topics(timeout=10).topics.items()
    return {
        name.removeprefix(f"{app.id}-"): len(topic.partitions)
        for name, topic in topics
        if name.startswith(app.id) and ("-changelog" in name or "-repartition" in name)
    }


def stages(app):
    """Of the steps in the lineage that count."""
    found = []
    for record in (json.loads(message.value()) for message in app.read("slots")):
        if record.get("number") == len(found) + 1:
            found.append(record["stage"])
    return found


def wait_for_resizes(app, count, timeout=90):
    wait_for(f"resize {count} to end", lambda: stages(app).count("tidied") == count, timeout)


def reported(instance):
    return [thread["resize"] for thread in instance.status()["threads"]]


def wait_for_stage(instance, stage):
    instance.wait_until(stage, lambda: {each["stage"] for each in reported(instance)} == {stage})


def replace(app, instance, **options):
    """As a rollout does, with the app's present spec."""
    instance.stop()
    return app.start(instance.name, **options)
