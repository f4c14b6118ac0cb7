"""Every input that the peer gets."""

from tests.parity.kafka_streams.allowances import allowance_for
from tests.parity.kafka_streams.differences import DIFFERENCES
from tests.parity.kafka_streams.inputs import SEEDS, random_records
from tests.parity.kafka_streams.peer import run_kafka_streams
from tests.parity.kafka_streams.scenarios import SCENARIOS


def kafka_streams_results(directory):
    """By `scenario/seed` or the name of a difference: its `records`, and their `output` and `dropped`."""
    cases = {name: {"steps": pinned.steps, "records": pinned.records} for name, pinned in DIFFERENCES.items()}
    for name, steps in SCENARIOS.items():
        allowance = allowance_for(steps)
        topics = ["left", "right"] if any(step.get("name") == "right" for step in steps) else ["left"]
        for seed in SEEDS:
            records = allowance.records(random_records(seed, topics, count=150))
            cases[f"{name}/{seed}"] = {"steps": steps, "records": records, "retention": allowance.retention}
    results = run_kafka_streams(cases, directory)
    return {name: case | results[name] for name, case in cases.items()}
