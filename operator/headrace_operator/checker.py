"""Checks StreamApps one at a time, in a process of their own.

Python's compiler can be made to take any amount of time or memory, or to crash, by a few lines of source.
On the event loop, or in a thread, one such manifest would stop the operator for every app.
"""

import asyncio
import json
import signal
import sys
from asyncio.subprocess import PIPE, Process

import msgspec

from headrace.model.app import StreamApp
from headrace.model.report import Problem
from headrace.model.signatures import Signature
from headrace_operator import check_process
from headrace_operator.kinds import Json

CPU_SECONDS = 5
_CAUSED_BY_THE_APP = (-signal.SIGPROF, -signal.SIGSEGV, -signal.SIGABRT)


class Checker:
    def __init__(self, cpu_seconds: float = CPU_SECONDS) -> None:
        self._cpu_seconds = cpu_seconds
        self._turn = asyncio.Lock()
        self._process: Process | None = None

    async def check(self, resource: Json) -> StreamApp | Problem:
        app = check_process.parsed_app(resource)
        if isinstance(app, Problem) or app.spec.topology is None:
            return app
        answer = await self._ask_in_turn(resource)
        return answer if isinstance(answer, Problem) else app

    async def signatures(self, resource: Json) -> list[Signature] | None:
        """What the topology stores. None for an entrypoint, and for an app that is not valid."""
        answer = await self._ask_in_turn(resource)
        return None if isinstance(answer, Problem) else answer

    async def _ask_in_turn(self, resource: Json) -> check_process.Answer:
        async with self._turn:
            try:
                return await self._ask(resource)
            except BaseException:
                # An answer that comes late must not be taken for the next app's.
                await self.aclose()
                raise

    async def aclose(self) -> None:
        process, self._process = self._process, None
        if process and process.returncode is None:
            process.kill()
            await process.wait()

    async def _ask(self, resource: Json) -> check_process.Answer:
        if self._process is None or self._process.returncode is not None:
            command = (sys.executable, "-m", check_process.__name__, str(self._cpu_seconds))
            self._process = await asyncio.create_subprocess_exec(
                *command, stdin=PIPE, stdout=PIPE, limit=1 << 24
            )
        assert self._process.stdin and self._process.stdout
        metadata = {key: value for key, value in resource["metadata"].items() if key in ("namespace", "name")}
        self._process.stdin.write(
            json.dumps(resource | {"metadata": metadata, "status": None}).encode() + b"\n"
        )
        if answer := await self._process.stdout.readline():
            decoded: check_process.Answer = msgspec.json.decode(answer, type=check_process.Answer)
            return decoded
        if (status := await self._process.wait()) not in _CAUSED_BY_THE_APP:
            raise RuntimeError(f"the process that checks topologies ended with status {status}")
        return Problem(
            "InvalidTopology",
            f"its code and expressions cannot be compiled in {self._cpu_seconds:g} s of CPU time: "
            "put them in an image, and use entrypoint",
        )
