"""Compares the output with the batch answer. It shares no code with the runtime.

Both sides are broken into facts, one for each order in each result, and compared as multisets.
"""

import json
from collections import Counter

WINDOW_MS, BUCKET_MS, PAYMENT_MS = 2000, 3000, 2000


def expected_facts(read):
    """`read(name)` gives a topic's committed messages."""
    regions = {message.key().decode(): json.loads(message.value())["region"] for message in read("users")}
    payments = {m.key(): (m.timestamp()[1], json.loads(m.value())) for m in read("payments")}
    facts = Counter()
    for message in read("orders"):
        order, time = json.loads(message.value()), message.timestamp()[1]
        if order is None:
            continue
        number, user = order["id"], order["user"]
        paid_at, payment = payments.get(message.key(), (None, None))
        in_time = payment is not None and time <= paid_at <= time + PAYMENT_MS
        facts["paid", number, payment["amount"] if in_time else None] += 1
        facts["window", number, user, time - time % WINDOW_MS] += 1
        facts["seen", number, user, regions[user]] += 1
        facts["bucket", number, user, time - time % BUCKET_MS + BUCKET_MS] += 1
    return facts


def written_facts(read):
    facts = Counter()
    for message in read("paid"):
        result = json.loads(message.value())
        facts["paid", result["id"], result["paid"]] += 1
    for message in read("windows"):
        window = json.loads(message.key())
        facts.update(
            ("window", number, window["key"], window["start"]) for number in json.loads(message.value())
        )
    for message in read("timers"):
        result = json.loads(message.value())
        detail = result["region"] if result["kind"] == "seen" else result["end"]
        facts.update((result["kind"], number, message.key().decode(), detail) for number in result["ids"])
    return facts


def compare(expected, written):
    missing, surplus = expected - written, written - expected
    return {
        "facts": expected.total(),
        "lost": missing.total(),
        "duplicated": sum(count for fact, count in surplus.items() if fact in expected),
        "unexpected": sum(count for fact, count in surplus.items() if fact not in expected),
        "examples": [repr(fact) for facts in (missing, surplus) for fact in list(facts)[:5]],
    }
