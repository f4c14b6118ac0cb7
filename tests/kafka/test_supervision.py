import re

from tests.kafka.counting import COUNT_STEPS, Counting

DEADLY = COUNT_STEPS.replace("- groupBy", "- peek: value == 1 or misbehave()\n    - groupBy")
SEGFAULT = """
import ctypes, resource
def misbehave():
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    ctypes.string_at(0)
"""


def test_a_record_that_always_kills_the_process_is_named_and_retried_ever_more_slowly(app):
    Counting(app, 1, DEADLY, code=SEGFAULT).feed(keys=3)
    app.produce("input", [(b"poison", b"2")])
    instance = app.start()
    instance.wait_until("three deaths", lambda: instance.metric("headrace_thread_restarts_total") >= 3)
    assert instance.wait_for_problem("ThreadCrashed") == (
        f"the thread ended with exit code -11 while it processed "
        f"topic {app.topic('input')}, partition 0, offset 3"
    )
    assert re.findall(r"starts again in (\S+) s", instance.log())[:3] == ["0.0", "0.5", "1.5"]
    assert re.search(r"Segmentation fault.*line 5 in misbehave", instance.log(), re.DOTALL)


def test_o8_a_hung_thread_is_replaced_and_the_log_shows_where_it_hung(app, tmp_path):
    once = tmp_path / "once"
    code = f"import pathlib, time\ndef misbehave(): pathlib.Path({str(once)!r}).mkdir(); time.sleep(600)"
    steps = DEADLY.replace("value == 1", f"pathlib.Path({str(once)!r}).exists()")
    counting = Counting(app, 1, steps, code=code, failoverTimeout="1s")
    counting.feed()
    instance = app.start()
    counting.check()
    assert "the thread stopped making progress" in instance.log()
    assert "line 2 in misbehave" in instance.log()
    instance.wait_until_ready()
