"""One client and one call, for Headrace and for a bare loop that has no Kafka."""

import asyncio
import gc
import json
import os
import time

import aiohttp

from headrace._instance.memory import collection_thresholds
from headrace.model.memory import MIB, thread_budget

IN_FLIGHT = 500


async def connect():
    return aiohttp.ClientSession(os.environ["SERVICE"], connector=aiohttp.TCPConnector(limit=IN_FLIGHT))


async def disconnect(client):
    await client.close()


async def call(client, order):
    async with client.get(f"/{order['id']}") as response:
        return (await response.json())["double"]


def topology():
    import headrace

    built = headrace.Topology()
    orders = built.stream(os.environ["INPUT"])
    orders.map_async(call, concurrency=IN_FLIGHT, open=connect, close=disconnect).to(os.environ["OUTPUT"])
    return built


async def bare_loop(count):
    orders, results = iter([{"id": number} for number in range(count)]), [None] * count

    async def work():
        for order in orders:
            results[order["id"]] = await call(client, order)

    async with await connect() as client:
        started, cpu = time.monotonic(), time.process_time()
        await asyncio.gather(*(work() for _ in range(IN_FLIGHT)))
        spent = {"seconds": time.monotonic() - started, "cpu_seconds": time.process_time() - cpu}
    return spent | {"verified": results == [2 * number for number in range(count)]}


if __name__ == "__main__":
    # A thread of Headrace's does the same, and the comparison is not of collectors.
    gc.freeze()
    gc.set_threshold(*collection_thresholds(thread_budget(1024 * MIB, threads=1)))
    print(json.dumps(asyncio.run(bare_loop(int(os.environ["RECORDS"])))))
