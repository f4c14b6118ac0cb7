"""What the kernel allows the instance's container, read anew each time, since a pod can be resized."""

import re
from dataclasses import dataclass
from pathlib import Path

# Version 1 of cgroups has no word for no limit, and gives a number near 2 ** 63.
_BEYOND_ANY_MEMORY = 1 << 60


@dataclass(frozen=True)
class Container:
    cgroup: Path | None = None
    """Where its own cgroup is mounted, in either version. Without one, it has no known limit."""

    def memory_limit(self) -> int | None:
        text = self._read("memory.max", "memory/memory.limit_in_bytes")
        return int(text) if text.isdecimal() and int(text) < _BEYOND_ANY_MEMORY else None

    def cpu_limit(self) -> float | None:
        """In cores."""
        match self._read("cpu.max", "cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us").split():
            case [quota, period] if quota.isdecimal():
                return int(quota) / int(period)
        return None

    def memory_kills(self) -> int:
        """How many of its processes the kernel has killed for want of memory."""
        text = self._read("memory.events", "memory/memory.oom_control")
        return sum(map(int, re.findall(r"^oom_kill (\d+)", text, re.MULTILINE)))

    def _read(self, *names: str) -> str:
        paths = [self.cgroup / name for name in names] if self.cgroup else []
        return "".join(path.read_text() for path in paths if path.exists()).strip()
