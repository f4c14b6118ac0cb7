import contextlib
import json
import subprocess

from tests.browser.console import Console
from tests.harness.waiting import wait_for
from tests.samples import EXAMPLES, HEADRACE
from tests.unit.console.stand_ins import Visitor


def test_a_run_on_files_shows_its_counts_its_slow_step_and_its_rows_after_it_has_ended(tmp_path):
    order = {"time": 1000, "shop": "mega", "country": "DE", "amount": 5, "currency": "EUR", "card": 1001}
    orders = [order] * 99 + [order | {"currency": "XTS"}]
    (tmp_path / "orders").write_text("".join(f"{json.dumps(each)}\n" for each in orders))
    arguments = [EXAMPLES / "checkout/streamapp.yaml", f"--input=orders={tmp_path / 'orders'}", "--key=shop"]
    with contextlib.closing(Console(arguments, tmp_path / "log")) as console:
        visitor = Visitor(console.address)
        [app] = [row["id"] for row in visitor.get("fleet")["apps"]]
        assert console.address.endswith(f"#/app/{app}")
        wait_for("its end", lambda: visitor.get("app", app=app)["nodes"][-1]["recordsIn"])

        view = visitor.get("app", app=app)
        assert view["head"]["isFileRun"] and view["head"]["app"]["message"] == "It has read 100 records"
        assert {"source": "price", "target": "score-fraud", "rate": None, "records": 99} in view["links"]
        assert [node["step"]["id"] for node in view["nodes"] if node["isSlowest"]] == ["score-fraud"]
        assert "KeyError" in visitor.get("failures", app=app)["failures"][0]["traceback"]
        assert visitor.get("tail", app=app, listener="l", step="price")["traces"]
        [row] = visitor.get("store", app=app, store="shop-totals", key="mega")["rows"]
        assert json.loads(row["value"])["orders"] == 99


def test_a_missing_file_starts_no_console(tmp_path):
    command = [HEADRACE, "ui", EXAMPLES / "checkout/streamapp.yaml", f"--input=orders={tmp_path / 'nope'}"]
    ended = subprocess.run([*command, "--no-browser"], capture_output=True, text=True, timeout=60)
    assert (ended.returncode, ended.stdout) == (1, "")
    assert "nope: No such file" in ended.stderr
