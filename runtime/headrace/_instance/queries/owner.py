"""A thread, and where its instance listens."""

import msgspec


class Owner(msgspec.Struct, frozen=True):
    instance: str
    thread: int
    host: str
    port: int

    def __str__(self) -> str:
        return f"thread {self.thread} of {self.instance}"
