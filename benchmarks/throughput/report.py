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
_WIDTH, _BARS_LEFT, _LONGEST_BAR, _ROW = 720, 210, 430, 20


def table(rows: list[Figures]) -> str:
    ours = {row["workload"]: row["records_per_cpu_s"] for row in rows if row["system"] == "headrace"}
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
    """One scale for all the workloads."""
    scale = _LONGEST_BAR / max(row["records_per_cpu_s"] for row in rows)
    shapes, y = ['<text x="12" y="24" font-weight="bold">Records per CPU-second, exactly once</text>'], 44
    for workload, results in groupby(rows, itemgetter("workload")):
        shapes.append(f'<text x="12" y="{y + 12}" font-weight="bold">{workload}</text>')
        for row in results:
            (label, colour), speed = _LOOKS[row["system"]], row["records_per_cpu_s"]
            shapes += [
                f'<text x="{_BARS_LEFT - 8}" y="{y + 12}" text-anchor="end">{label}</text>',
                f'<rect x="{_BARS_LEFT}" y="{y}" width="{speed * scale:.0f}" height="15" fill="{colour}"/>',
                f'<text x="{_BARS_LEFT + speed * scale + 6:.0f}" y="{y + 12}">{speed:,}</text>',
            ]
            y += _ROW
        y += _ROW // 2
    size = f'width="{_WIDTH}" height="{y}"'
    header = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    return "\n".join([header, f'<rect {size} fill="white"/>', *shapes, "</svg>\n"])
