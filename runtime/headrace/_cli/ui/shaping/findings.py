"""What deserves a look in an app: its bottleneck, hot keys, clocks that are held back, and failures."""

from collections.abc import Iterator

from headrace._cli.inspecting.combining.figures import KeyFigures, Overview, StepFigures
from headrace._cli.ui.views import Finding

_HOT_FROM = 0.4
_HELD_FROM_S = 15


def hot_key(step: StepFigures) -> KeyFigures | None:
    """Two keys with half each are few, but neither is hot."""
    if not step.hot_keys:
        return None
    first, *others = step.hot_keys
    stands_out = all(first.rate >= 2 * each.rate for each in others)
    return first if stands_out and (first.share or 0) >= _HOT_FROM else None


def is_held_back(step: StepFigures) -> bool:
    wait = step.wait
    if not wait or wait.cause not in ("empty", "quiet", "backlog", "unheard") or not step.totals.records_in:
        return False
    if wait.clock.due is None and not wait.clock.is_watermark:
        return False
    return wait.behind_seconds is None or wait.behind_seconds > wait.holder.delay / 1000 + _HELD_FROM_S


def findings_in(overview: Overview, only: str | None = None) -> Iterator[Finding]:
    """`only` leaves out the other steps. Without it, a key is named at the first step where it is hot."""
    named = set()
    if (verdict := overview.verdict) and only in (None, verdict.bottleneck or verdict.slowest):
        yield Finding(
            kind="bottleneck",
            level="warning" if verdict.bottleneck else "info",
            step=verdict.bottleneck or verdict.slowest,
            text=verdict.sentence,
        )
    for each in (each for each in overview.steps if only in (None, each.step.id)):
        step = each.step.id
        if (hot := hot_key(each)) and hot.key not in named:
            named.add(hot.key)
            where = "" if hot.partition is None else f", all in partition {hot.partition}"
            text = f"The key {hot.key} has {hot.share:.0%} of the records of {step}{where}."
            yield Finding(kind="hotKey", level="warning", step=step, text=text)
        if each.wait and is_held_back(each):
            yield Finding(kind="clock", level="warning", step=step, text=f"{step}: {each.wait.sentence}")
        if errors := each.totals.errors:
            kinds = [failure for failure in overview.failures if failure.step == step]
            mostly = f", most often with {max(kinds, key=lambda f: f.count).kind}" if kinds else ""
            text = f"{errors:,} {'record has' if errors == 1 else 'records have'} failed in {step}{mostly}."
            yield Finding(kind="failures", level="error" if each.error_rate else "info", step=step, text=text)
