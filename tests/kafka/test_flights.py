from datetime import datetime

import yaml

from tests.examples.flights import FLIGHTS, as_answer, batch_answer, rows
from tests.kafka.json_records import KEY_OF_PARTITION, eventually, pairs, send

NEXT_MONTH = datetime(2013, 4, 1).isoformat()


def test_three_threads_give_the_batch_answer_for_a_week_of_flights(app):
    spec = yaml.safe_load((FLIGHTS / "streamapp.yaml").read_text().replace("topic: ", "topic: $"))["spec"]
    app.define(spec["topology"], code=spec["code"]).create_topics(flights=3, weather=3, delays=1)
    for name, time in (("flights", "scheduled"), ("weather", "hour")):
        week = rows(name)
        # A topic does not end as a file does, so a later record in each partition closes the last day.
        closing = [(key, week[0] | {time: NEXT_MONTH}) for key in KEY_OF_PARTITION]
        send(app, name, [*((str(number), row) for number, row in enumerate(week)), *closing])

    instance = app.start(threads=3)

    eventually(lambda: as_answer(pairs(app, "delays")), batch_answer())
    app.wait_until_settled([instance], tasks=12)
    instance.wait_until_drained()
    assert as_answer(pairs(app, "delays")) == batch_answer()
    assert instance.metric("headrace_late_records_total") == 0
