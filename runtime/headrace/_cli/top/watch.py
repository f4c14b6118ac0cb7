"""Reads every instance at each interval, and shows the result."""

import contextlib
import itertools
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from rich.console import Console
from rich.live import Live

from headrace._cli.inspecting.sources import Source, source_for
from headrace._cli.kubectl import NoAnswerError
from headrace._cli.top.inspector import Inspector
from headrace._cli.top.readings import Reading, read
from headrace._cli.top.view import View
from headrace.model.inspection import Inspection

_AT_ONCE = 16
_PLAIN_WIDTH = 400


def watch(
    targets: list[str], namespace: str | None, context: str | None, interval: float, count: int | None
) -> None:
    live = sys.stdout.isatty() and not Console().is_dumb_terminal
    with source_for(targets, namespace, context) as source, contextlib.suppress(KeyboardInterrupt):
        view = View(source.title, sparklines=live)
        rounds = _rounds(source, view, interval)
        # Rates need two readings, so the first is not counted.
        next(rounds)
        if live:
            _show_live(view, itertools.islice(rounds, count), keep=count is not None)
        else:
            _print_plain(view, itertools.islice(rounds, count or 1))


def _show_live(view: View, rounds: Iterator[None], keep: bool) -> None:
    with Live(view, auto_refresh=False, screen=not keep) as screen:
        screen.refresh()
        for _ in rounds:
            screen.refresh()


def _print_plain(view: View, rounds: Iterator[None]) -> None:
    console = Console(width=_PLAIN_WIDTH, color_system=None, force_terminal=False)
    for number, _ in enumerate(rounds):
        with console.capture() as frame:
            console.print(view)
        print("\n" * bool(number) + "\n".join(map(str.rstrip, frame.get().splitlines())), flush=True)


def _rounds(source: Source, view: View, interval: float) -> Iterator[None]:
    last: dict[str, Reading] = {}
    inspector = Inspector(source)

    def read_again(instance: str) -> tuple[Reading, Inspection | str]:
        reading = read(source, instance, last.get(instance))
        inspection, problems = inspector.inspect(reading)
        return replace(reading, problems=reading.problems + problems), inspection

    with ThreadPoolExecutor(_AT_ONCE) as pool:
        for number in itertools.count():
            due, trouble = time.monotonic() + interval, None
            try:
                answers = list(pool.map(read_again, source.instances()))
            except NoAnswerError as error:
                answers, trouble = [], str(error)
            readings = [reading for reading, _ in answers]
            # A wrong address or a missing right is an error. An outage that comes later is only shown.
            if number == 0 and (trouble or (readings and not any(each.values for each in readings))):
                raise NoAnswerError(trouble or f"{readings[0].instance}: {readings[0].problems[0]}")
            last = {reading.instance: reading for reading in readings}
            view.update(readings, trouble, {reading.instance: inspection for reading, inspection in answers})
            yield
            time.sleep(max(0, due - time.monotonic()))
