import json
import math
import threading
from collections import Counter

import pytest
import yaml

from tests.harness.json_server import json_server
from tests.kafka.json_records import eventually, pairs
from tests.samples import EXAMPLES

SCORING = EXAMPLES / "scoring"
PROFILE = {"country": "GB", "usualAmount": 40, "ageDays": 99}


def risk(amount):
    """The example's model again, without numpy, for a payment from abroad."""
    return 1 / (1 + math.exp(-(1.4 * math.log(amount / 40) - 0.5 * math.log(100) + 1.1 - 0.8)))


def test_payments_wait_for_the_service_and_only_the_bad_ones_fail(app):
    is_up, calls = threading.Event(), Counter()

    def accounts(path, *_):
        calls[path] += 1
        return (503 if not is_up.is_set() else 200 if path == "/accounts/ada" else 404), PROFILE

    payments = {f"p{n}": {"account": "ada", "amount": 10 * n, "country": "FR"} for n in range(1, 13)}
    payments["p4"]["account"], payments["p9"]["amount"] = "nobody", -5
    spec = yaml.safe_load((SCORING / "streamapp.yaml").read_text())["spec"]
    app.define(entrypoint=spec["entrypoint"], onError={"deadLetterTopic": "$dead"})
    for topic in ("payments", "risks"):
        app.kafka.create_topic(topic, 1)
    app.kafka.produce("payments", [(key.encode(), json.dumps(value)) for key, value in payments.items()])

    with json_server(accounts) as url:
        instance = app.start(env={"ACCOUNTS_URL": url, "PYTHONPATH": str(SCORING)})
        instance.wait_until("more tries than a bad record gets", lambda: calls["/accounts/nobody"] > 3)
        assert "the accounts service answered 503" in instance.log()
        assert app.kafka.read("risks") == app.read("dead") == []
        is_up.set()
        eventually(lambda: [key for key, _ in pairs(app, "dead")], ["p4", "p9"])
        instance.wait_until_drained()
        instance.stop()

    risks = [(each.key().decode(), json.loads(each.value())["risk"]) for each in app.kafka.read("risks")]
    good = (key for key in payments if key not in ("p4", "p9"))
    assert risks == [(key, pytest.approx(risk(payments[key]["amount"]), abs=0.001)) for key in good]
    assert "Unclosed client session" not in instance.log()
