"""How many pods and threads an app has."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Size:
    instances: int
    threads: int
    """In each instance."""

    @property
    def total(self) -> int:
        return self.instances * self.threads

    def __str__(self) -> str:
        return f"{_count(self.instances, 'instance')} of {_count(self.threads, 'thread')}"


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
