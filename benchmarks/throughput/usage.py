"""The CPU time and memory of all the processes of a server, from Linux's /proc."""

import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

from tests.harness.processes import Server


def cpu_seconds(server: Server) -> float:
    """With the children that have ended, or a process that was replaced would take its cost with it."""
    ticks = sum(int(field) for _, stat in _processes(server) for field in stat[11:15])
    return ticks / os.sysconf("SC_CLK_TCK")


def steady_cpu_seconds(server: Server) -> float:
    """Without a JVM's compiler threads. They outlast a warm-up, but fall idle in an app that stays up."""
    ticks = 0
    for process, _ in _processes(server):
        for thread in process.glob("task/*/stat"):
            with contextlib.suppress(OSError):
                name, _, stat = thread.read_text().rpartition(")")
                if re.search(r"\(C[12] CompilerThre", name):
                    ticks += sum(map(int, stat.split()[11:13]))
    return cpu_seconds(server) - ticks / os.sysconf("SC_CLK_TCK")


def peak_rss_mb(server: Server) -> list[float]:
    """Of each process. Pages that several share are counted in each."""
    statuses = ((process / "status").read_text() for process, _ in _processes(server))
    return [int(kib) * 1024 / 1e6 for status in statuses for kib in re.findall(r"VmHWM:\s*(\d+)", status)]


def forget_peak_rss(server: Server) -> None:
    """Start each process's peak again from its present size, where the kernel allows it."""
    for process, _ in _processes(server):
        with contextlib.suppress(OSError):
            (process / "clear_refs").write_text("5")


def _processes(server: Server) -> Iterator[tuple[Path, list[str]]]:
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            stat = (process / "stat").read_text().rpartition(")")[2].split()
            if int(stat[2]) == server.pid:
                yield process, stat
