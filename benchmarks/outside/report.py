"""The results as a Markdown table, and their place in the docs."""

import json
import statistics
from pathlib import Path

from benchmarks.published import machine, rewrite_block
from benchmarks.throughput.measurements import Figures

_RECORDED = Path(__file__).with_name("results.json")

Results = dict[str, dict[str, list[Figures]]]
"""By case and by system, each run."""


def table(results: Results) -> str:
    """A ratio is taken within each round, whose runs follow one another."""
    lines = [
        "| case | system | records per second | the first row's ratio | records per CPU-second |",
        "| --- | --- | --: | --: | --: |",
    ]
    for case, systems in results.items():
        ours = next(iter(systems.values()))
        for system, runs in systems.items():
            ratios = [a["records_per_s"] / b["records_per_s"] for a, b in zip(ours, runs, strict=True)]
            cells = (
                f"`{case}`" if runs is ours else "",
                system + ("" if all(run["verified"] for run in runs) else " (wrong output)"),
                _spread([run["records_per_s"] for run in runs], ",.0f"),
                "" if runs is ours else _spread(ratios, ".2f"),
                f"{statistics.median(run['records_per_cpu_s'] for run in runs):,.0f}",
            )
            lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)


def _spread(values: list[float], form: str) -> str:
    return f"{statistics.median(values):{form}} ({min(values):{form}} to {max(values):{form}})"


def record(results: Results, scale: float, runs: int, seconds: float) -> None:
    """Rewrite the committed results, and the table in docs/performance.md."""
    sizes = "" if scale == 1 else f", at {scale:g} times the usual sizes"
    caption = (
        f"From one run of {seconds / 60:.0f} minutes with {machine()}{sizes}.\n"
        f"Figures are medians of {runs} rounds, with the least and the most."
    )
    _RECORDED.write_text(
        json.dumps({"machine": machine(), "scale": scale, "results": results}, indent=2) + "\n"
    )
    rewrite_block("bench-outside", f"{caption}\n\n{table(results)}")
