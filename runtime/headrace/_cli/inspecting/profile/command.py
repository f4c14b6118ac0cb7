"""Samples every instance at once, and writes the result."""

import contextlib
import math
import threading
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from pathlib import Path

from headrace._cli.inspecting.client import RefusedError
from headrace._cli.inspecting.combining.coverage import missing_tasks
from headrace._cli.inspecting.profile.flame import as_svg
from headrace._cli.inspecting.profile.samples import Samples
from headrace._cli.inspecting.profile.text import as_text
from headrace._cli.inspecting.sources import Source
from headrace._cli.inspecting.survey import survey, tell
from headrace._cli.inspecting.tokens import TOKEN_VARIABLE, token_if_any
from headrace._cli.kubectl import NoAnswerError
from headrace._errors import HeadraceError
from headrace.model.inspection import Inspection, Profile

_SLICE_S = 2


@dataclass
class _Taken:
    """From one instance."""

    profiles: list[Profile] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)


def profile(source: Source, seconds: float, flame: Path | None) -> None:
    if flame and (flame.is_dir() or not flame.parent.is_dir()):
        raise HeadraceError(f"cannot write {flame}: give a file in a directory that exists")
    token = token_if_any(source.app)
    readings = survey(source, token)
    inspections = {name: each for name, each in readings.items() if isinstance(each, Inspection)}
    tell(f"Sampling for {seconds:g} s. Ctrl-C ends it early.")
    taken = _sample(source, list(inspections), token, seconds)
    gaps = [f"{name} is left out: {why}" for name, why in readings.items() if isinstance(why, str)]
    gaps += dict.fromkeys(
        f"Some of {name} is left out: {why}" for name in taken for why in taken[name].faults
    )
    gaps += filter(None, [missing_tasks(inspections.values())])
    samples = Samples(one for each in taken.values() for one in each.profiles)
    if not samples.whole:
        raise HeadraceError(" ".join(["no thread was sampled.", *gaps]))
    heading = [_summary(inspections, taken), *gaps]
    if not any(each.has_token for each in inspections.values()):
        tell(f"To see the text of your lines, turn on spec.queries and set {TOKEN_VARIABLE}.")
    if flame is None:
        print(as_text(samples, heading))
        return
    try:
        flame.write_text(as_svg(samples, heading), encoding="utf-8")
    except OSError as error:
        raise HeadraceError(f"cannot write {flame}: {error.strerror}") from None
    for line in (*heading, f"Wrote {flame}. Open it in a browser."):
        tell(line)


def _sample(source: Source, instances: list[str], token: str | None, seconds: float) -> dict[str, _Taken]:
    taken, interrupted = {name: _Taken() for name in instances}, threading.Event()
    slices = math.ceil(seconds / _SLICE_S)

    def sample(name: str) -> None:
        for _ in range(slices):
            try:
                one = source.client(name, token).profile(seconds / slices)
                taken[name].profiles.append(one)
                taken[name].faults += one.silent
            except (NoAnswerError, RefusedError) as error:
                taken[name].faults.append(str(error))
                interrupted.wait(seconds / slices)
            if interrupted.is_set():
                return

    with ThreadPoolExecutor(len(instances)) as pool:
        running = [pool.submit(sample, name) for name in instances]
        with contextlib.suppress(KeyboardInterrupt):
            wait(running)
        interrupted.set()
    for each in running:
        each.result()
    return taken


def _summary(inspections: dict[str, Inspection], taken: dict[str, _Taken]) -> str:
    seconds = max(sum(one.seconds for one in each.profiles) for each in taken.values())
    threads = {(name, stack.thread) for name in taken for one in taken[name].profiles for stack in one.stacks}
    apps = ", ".join(sorted({each.application_id for each in inspections.values()}))
    return f"{apps}: {len(threads)} thread{'s' * (len(threads) != 1)}, sampled for {seconds:.1f} s"
