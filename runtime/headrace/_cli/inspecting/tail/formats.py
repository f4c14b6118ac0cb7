"""A trace as text to read, or as a line of JSON. Neither holds a control character."""

import json
from collections.abc import Iterator
from datetime import datetime

import msgspec

from headrace._cli.units import moment
from headrace._instance.logs import printable
from headrace.model.inspection import Sighting, Trace

_JSON_TEXTS = ("key", "value", "before", "headers")


def as_text(instance: str, trace: Trace) -> str:
    origin = (
        f"partition {trace.partition}, let go by time or a commit"
        if trace.topic is None
        else f"{trace.topic}[{trace.partition}]@{trace.offset}"
    )
    lines = [f"{datetime.fromtimestamp(trace.at):%H:%M:%S}  {instance}  {origin}"]
    rows = list(_rows(trace.sightings))
    widths = [max((len(row[column]) for row in rows), default=0) for column in (0, 1)]
    lines += [f"  {step:{widths[0]}}  {event:{widths[1]}}  {text}".rstrip() for step, event, text in rows]
    if trace.cut:
        lines.append("  ... and more, which is left out")
    return "\n".join(map(printable, lines))


def _rows(sightings: list[Sighting]) -> Iterator[tuple[str, str, str]]:
    """Along a path, each step's input is another's output. What has been shown is not shown again."""
    last_of_step = {each.step: each for each in sightings}
    shown: set[str] = set()
    previous, timestamp = None, None
    for each in sightings:
        if each.event == "state":
            change = f"{each.before or '(no row)'} -> {each.value or '(no row)'}"
            yield each.step, "state", f"{each.store}[{_key(each)}]  {change}"
            continue
        record = f"{_key(each)}  {each.value or 'null'}" + (
            f"  headers {each.headers}" if each.headers else ""
        )
        if each.event == "in" and record in shown and last_of_step[each.step] is not each:
            continue
        text = "(the same)" if record == previous else record
        if each.event not in ("in", "out") and each.key is None and each.value is None:
            text = ""
        else:
            previous = record
        if each.timestamp not in (None, timestamp):
            text += f"  at {moment(timestamp := each.timestamp or 0)}"
        shown.add(record)
        yield each.step, each.event, f"{each.cause}  {text}" if each.cause else text


def _key(sighting: Sighting) -> str:
    key = sighting.key or "null"
    if not sighting.window:
        return key
    start, end = sighting.window
    return f"{key} in the window from {moment(start)}" + ("" if end is None else f" to {moment(end)}")


def as_json(instance: str, trace: Trace) -> str:
    fields = {"instance": instance, **msgspec.to_builtins(trace)}
    for sighting in fields["sightings"]:
        for name in (name for name in _JSON_TEXTS if name in sighting):
            if _is_json(text := sighting[name]):
                sighting[name] = msgspec.Raw(text)
            else:
                sighting[f"{name}Text"] = sighting.pop(name)
    line = msgspec.json.encode(fields).decode()
    # JSON allows some characters that a terminal would obey.
    return (
        line if line.isprintable() else "".join(c if c.isprintable() else json.dumps(c)[1:-1] for c in line)
    )


def _is_json(text: str) -> bool:
    """One that was cut short is not."""
    try:
        msgspec.json.decode(text, type=msgspec.Raw)
    except (msgspec.DecodeError, RecursionError):
        return False
    return True
