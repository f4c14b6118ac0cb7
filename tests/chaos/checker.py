"""Compares the output with the batch answer. It shares no code with the runtime.

Both sides are broken into facts, one for each order in each result, and compared as multisets. A fact is a
kind of result, the number of an order or audit, and what the result says of it.
"""

import json
from collections import Counter
from zlib import crc32

WINDOW_MS, BUCKET_MS, PAYMENT_MS = 2000, 3000, 2000
HOP_MS, HOPS = 2000, 2
TALLY_SIZE = 64


def expected_facts(read):
    """`read(name)` gives a topic's committed messages, each partition in order."""
    users = {message.key(): json.loads(message.value()) for message in read("users")}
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
        facts["seen", number, user, users[user.encode()]["region"]] += 1
        facts["bucket", number, user, time - time % BUCKET_MS + BUCKET_MS] += 1
        facts["tally", number, number // TALLY_SIZE] += 1
        facts["row", number, user] += 1
        facts["tally row", number, number // TALLY_SIZE] += 1
        facts["file", number, user, f"{time // 3_600_000 % 24:02}{time // 60_000 % 60:02}"] += 1
        for hop in range(HOPS):
            facts["update", number, user, time - time % HOP_MS - hop * HOP_MS] += 1
    stock = {message.key(): crc32(json.loads(message.value()).encode()) for message in read("stock")}
    stock |= {key: crc32(user["notes"].encode()) for key, user in users.items() if "notes" in user}
    facts.update(("audit", json.loads(m.value())["id"], stock[m.key()]) for m in read("audits"))
    return facts


def written_facts(read):
    """For the name of a sink, `read` gives its rows as tuples."""
    facts = Counter()
    for message in read("paid"):
        result = json.loads(message.value())
        facts["paid", result["id"], result["paid"]] += 1
    for message in read("windows"):
        facts.update(_window_facts("window", message))
    for message in read("timers"):
        result = json.loads(message.value())
        detail = result["region"] if result["kind"] == "seen" else result["end"]
        facts.update((result["kind"], number, message.key().decode(), detail) for number in result["ids"])
    for message in read("audited"):
        result = json.loads(message.value())
        facts["audit", result["id"], result["crc"]] += 1
    facts.update(_table_facts((m.key(), _window_facts("update", m)) for m in read("updates")))
    facts.update(_table_facts((m.key(), _tally_facts(m)) for m in read("tallies")))
    facts.update(("row", *row) for row in read("order-rows"))
    facts.update(("file", *row) for row in read("order-files"))
    for group, total in read("tally-rows"):
        facts.update(_sum_facts("tally row", group, int(total)))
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


def _window_facts(kind, message):
    window = json.loads(message.key())
    return Counter((kind, number, window["key"], window["start"]) for number in json.loads(message.value()))


def _tally_facts(message):
    return _sum_facts("tally", int(message.key()), json.loads(message.value())["orders"])


def _sum_facts(kind, group, total):
    """Each byte of the sum says how often one order was added."""
    counts = enumerate(total.to_bytes(total.bit_length() // 8 + 1, "little"))
    return Counter({(kind, group * TALLY_SIZE + place, group): count for place, count in counts if count})


def _table_facts(updates):
    """Those of each key's last row. Rows only grow, so an update that repeats or shrinks one counts too."""
    facts, rows = Counter(), {}
    for key, row in updates:
        before, rows[key] = rows.get(key, Counter()), row
        if row == before:
            facts.update(row)
        facts.update((f"withdrawn {kind}", *rest) for kind, *rest in (before - row).elements())
    for row in rows.values():
        facts.update(row)
    return facts
