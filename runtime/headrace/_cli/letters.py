"""What `headrace dead-letters` and `headrace skip` do and print."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime

from headrace._cli.apps import plan_of
from headrace._engine.commit import TopicPartition
from headrace._errors import HeadraceError
from headrace._instance.logs import printable
from headrace._kafka.requests.desk import Desk, open_desk
from headrace._kafka.requests.letters import Letter
from headrace.model.app import StreamApp

# What a cause quotes of its record would give each letter a group of its own.
_PARTICULARS = re.compile(r"""'[^']*'|"[^"]*"|\([^()]*\)|\w*\d[\w.:-]*""")
_NAMES_A_FIELD = ("KeyError", "AttributeError", "NameError")
_MOST_GROUPS = 50
_OVERWRITES = "it is a table's row, and would replace any later one of its key: give --overwrite-rows"


@dataclass(frozen=True)
class Choice:
    step: str | None
    cause: str | None

    def takes(self, letter: Letter) -> bool:
        step, cause = letter.details.get("step", ""), letter.details.get("cause", "")
        if self.step and self.step.isdecimal():
            return step.startswith(f"step {self.step} ") and (self.cause or "") in cause
        return (self.step or "") in step and (self.cause or "") in cause


@dataclass
class _Group:
    first: Letter
    waiting: int = 0
    replayed: int = 0
    last_at: int = 0
    obstacles: Counter[str] = field(default_factory=Counter)


def list_letters(app: StreamApp, choice: Choice, as_records: bool) -> None:
    with open_desk(app, plan_of(app)) as desk:
        letters = (each for each in desk.letters() if choice.takes(each[0]))
        if as_records:
            for letter, is_replayed in letters:
                print(_as_line(letter, is_replayed))
            return
        if desk.plan.settings.dead_letter_topic is None:
            print("The app's onError names no dead-letter topic.")
        else:
            _show_groups(desk, letters)
        for skip, record in desk.skips():
            where = f"topic {skip.topic}, partition {skip.partition}, offset {skip.offset}"
            why = f": {skip.reason}" if skip.reason else ""
            print(printable(f"Skipped {where}, by {skip.by} at {_time(record.timestamp()[1])}{why}"))


def replay_letters(app: StreamApp, choice: Choice, overwrites_rows: bool, dry_run: bool) -> bool:
    """Returns whether all that were chosen could be replayed."""
    sent: Counter[str] = Counter()
    left: Counter[str] = Counter()
    with open_desk(app, plan_of(app)) as desk:
        if desk.plan.settings.dead_letter_topic is None:
            raise HeadraceError("the app's onError names no dead-letter topic, so there is nothing to replay")

        def is_wanted(letter: Letter) -> bool:
            if not choice.takes(letter):
                return False
            obstacle = _obstacle(desk, letter, overwrites_rows)
            (left if obstacle else sent)[obstacle or letter.details.get("step", "")] += 1
            return obstacle is None

        if dry_run:
            for letter in (letter for letter, is_replayed in desk.letters() if not is_replayed):
                is_wanted(letter)
        else:
            desk.replay(is_wanted)
    for step, count in sent.items():
        print(printable(f"{'Would replay' if dry_run else 'Replayed'} {count:,} of {step}."))
    for obstacle, count in left.items():
        print(printable(f"Left {count:,}: {obstacle}."))
    if not sent and not left:
        print("No dead letter is waiting.")
    return not left


def skip_record(app: StreamApp, place: TopicPartition, offset: int, by: str, reason: str) -> None:
    with open_desk(app, plan_of(app)) as desk:
        desk.skip(desk.find(place, offset), by, reason)
    where = f"topic {place[0]}, partition {place[1]}, offset {offset}"
    print(f"{app.application_id} will pass over {where}. {desk.plan.requests_topic} keeps a record of it.")


def _obstacle(desk: Desk, letter: Letter, overwrites_rows: bool) -> str | None:
    overwrites = not overwrites_rows and desk.judge.replaces_a_row(letter)
    return desk.judge.obstacle(letter) or (_OVERWRITES if overwrites else None)


def _show_groups(desk: Desk, letters: Iterator[tuple[Letter, bool]]) -> None:
    groups: dict[tuple[str, str], _Group] = {}
    for letter, is_replayed in letters:
        name = letter.details.get("step", ""), _kind_of(letter.details.get("cause", ""))
        group = groups.setdefault(name, _Group(letter))
        group.last_at = max(group.last_at, letter.written_at)
        if is_replayed:
            group.replayed += 1
            continue
        if not group.waiting:
            group.first = letter
        group.waiting += 1
        if obstacle := _obstacle(desk, letter, overwrites_rows=False):
            group.obstacles[obstacle] += 1
    ordered = sorted(groups.items(), key=lambda each: -each[1].waiting)
    for (step, _), group in ordered[:_MOST_GROUPS]:
        first = group.first
        print(printable(f"{step}: {group.waiting:,} waiting, {group.replayed:,} replayed"))
        print(printable(f"  {first.details.get('cause', '')}"))
        where = f"topic {first.topic}, partition {first.number('partition')}, offset {first.number('offset')}"
        print(printable(f"  last at {_time(group.last_at)}{f'; such as {where}' if first.topic else ''}"))
        for obstacle, count in group.obstacles.items():
            print(printable(f"  replay leaves {count:,}: {obstacle}"))
    if len(ordered) > _MOST_GROUPS:
        print(f"There are {len(ordered) - _MOST_GROUPS:,} smaller groups: narrow with --step or --cause.")
    if not ordered:
        print("No dead letters.")


def _kind_of(cause: str) -> str:
    return cause[:200] if cause.startswith(_NAMES_A_FIELD) else _PARTICULARS.sub("", cause)[:200]


def _as_line(letter: Letter, is_replayed: bool) -> str:
    known = {name: letter.details.get(name) for name in ("step", "cause", "topic")}
    numbers = {name: letter.number(name) for name in ("partition", "offset", "timestamp") if letter.topic}
    parts = {"key": letter.key, "value": letter.value}
    texts = {
        name: None if data is None else data.decode(errors="surrogateescape") for name, data in parts.items()
    }
    return json.dumps({**known, **numbers, **texts, "replayed": is_replayed})


def _time(milliseconds: int) -> str:
    return datetime.fromtimestamp(milliseconds / 1000, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
