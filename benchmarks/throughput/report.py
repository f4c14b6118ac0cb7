"""The results as a Markdown table and as a chart."""

from itertools import groupby
from operator import itemgetter

from benchmarks.throughput.measurements import Figures

_LOOKS = {
    "headrace": ("Headrace", "#0b6fb8"),
    "kafka-streams": ("Kafka Streams", "#6b7280"),
    "quix": ("Quix Streams", "#9ca3af"),
    "bare": ("bare loop", "#d1d5db"),
}
_TITLE = "CPU per record, as a multiple of Headrace's. Shorter is better."
_WIDTH, _BARS_LEFT, _LONGEST_BAR, _ROW = 720, 210, 430, 20


def _our_speeds(rows: list[Figures]) -> dict[str, int]:
    return {row["workload"]: row["records_per_cpu_s"] for row in rows if row["system"] == "headrace"}


def table(rows: list[Figures]) -> str:
    ours = _our_speeds(rows)
    lines = [
        "| workload | system | records per CPU-second | Headrace's ratio | records per second | peak MB |",
        "| --- | --- | --: | --: | --: | --: |",
    ]
    for row in rows:
        name, speed = row["workload"], row["records_per_cpu_s"]
        ratio = f"{ours[name] / speed:.2f}" if name in ours and row["system"] != "headrace" else ""
        system = _LOOKS[row["system"]][0] + ("" if row["verified"] else " (wrong output)")
        cells = (f"`{name}`", system, f"{speed:,}", ratio, f"{row['records_per_s']:,}", row["peak_rss_mb"])
        lines.append(f"| {' | '.join(map(str, cells))} |")
    return "\n".join(lines)


def chart(rows: list[Figures]) -> str:
    """Ratios, because they move less between machines than speeds do. One scale for all the workloads."""
    ours = _our_speeds(rows)
    costs = [
        (row["workload"], row["system"], ours[row["workload"]] / row["records_per_cpu_s"])
        for row in rows
        if row["workload"] in ours
    ]
    scale = _LONGEST_BAR / max((cost for _, _, cost in costs), default=1)
    shapes, y = [f'<text x="12" y="24" font-weight="bold">{_TITLE}</text>'], 44
    for workload, results in groupby(costs, itemgetter(0)):
        shapes.append(f'<text x="12" y="{y + 12}" font-weight="bold">{workload}</text>')
        for _, system, cost in results:
            label, colour = _LOOKS[system]
            shapes += [
                f'<text x="{_BARS_LEFT - 8}" y="{y + 12}" text-anchor="end">{label}</text>',
                f'<rect x="{_BARS_LEFT}" y="{y}" width="{cost * scale:.0f}" height="15" fill="{colour}"/>',
                f'<text x="{_BARS_LEFT + cost * scale + 6:.0f}" y="{y + 12}">{cost:.2f}</text>',
            ]
            y += _ROW
        y += _ROW // 2
    size = f'width="{_WIDTH}" height="{y}"'
    header = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    return "\n".join([header, f'<rect {size} fill="white"/>', *shapes, "</svg>\n"])
