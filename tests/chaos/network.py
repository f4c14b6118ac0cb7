"""Brokers that each instance reaches through its own relay, which can go silent as a broken link does."""

import asyncio
import contextlib
import threading
from functools import partial

from tests.harness.kafka import KafkaCluster, free_addresses


class _Link:
    """For each broker, a listener that advertises the relay in front of it."""

    def __init__(self, addresses):
        self.listeners, self.relays = addresses[::2], addresses[1::2]
        self.is_up = asyncio.Event()
        self.is_up.set()

    async def relay(self, listener, client_reader, client_writer):
        with contextlib.closing(client_writer), contextlib.suppress(OSError, asyncio.CancelledError):
            broker_reader, broker_writer = await asyncio.open_connection(*listener.split(":"))
            await asyncio.gather(
                self._pump(client_reader, broker_writer), self._pump(broker_reader, client_writer)
            )

    async def _pump(self, reader, writer):
        with contextlib.closing(writer), contextlib.suppress(OSError):
            while data := await reader.read(1 << 20):
                await self.is_up.wait()
                writer.write(data)
                await writer.drain()


class CuttableKafka(KafkaCluster):
    # The broker that outlives the others leads every partition, and serves every restore.
    heap = "1g"

    def __init__(self, names):
        super().__init__(brokers=3)
        self._names = names

    def __enter__(self):
        count = len(self._names)
        addresses = free_addresses("127.0.0.1", 2 * self.brokers * count)
        self._links = {name: _Link(addresses[number::count]) for number, name in enumerate(self._names)}
        self._loop = asyncio.new_event_loop()
        self._relay_thread = threading.Thread(
            target=self._loop.run_until_complete, args=[self._serve()], daemon=True
        )
        self._closing = asyncio.Event()
        self._relay_thread.start()
        return super().__enter__()

    def __exit__(self, *exception):
        super().__exit__(*exception)
        self._loop.call_soon_threadsafe(self._closing.set)
        self._relay_thread.join()
        self._loop.close()

    def servers_for(self, name):
        return ",".join(self._links[name].relays)

    def cut(self, name):
        """Hold all bytes. They are delivered late, once the link is mended."""
        self._loop.call_soon_threadsafe(self._links[name].is_up.clear)

    def mend(self, name):
        self._loop.call_soon_threadsafe(self._links[name].is_up.set)

    def replicas_are_in_sync(self):
        topics = self.admin.list_topics(timeout=10).topics.values()
        return all(
            len(part.isrs) == self.replication for topic in topics for part in topic.partitions.values()
        )

    def _broker_settings(self, broker):
        settings = super()._broker_settings(broker)
        links = {f"LINK{number}": link for number, link in enumerate(self._links.values())}
        listeners = [f"{name}://{link.listeners[broker]}" for name, link in links.items()]
        relays = [f"{name}://{link.relays[broker]}" for name, link in links.items()]
        protocols = [f"{name}:PLAINTEXT" for name in ("PLAINTEXT", "CONTROLLER", *links)]
        return settings | {
            "listeners": ",".join([settings["listeners"], *listeners]),
            "advertised.listeners": ",".join([settings["listeners"], *relays]),
            "listener.security.protocol.map": ",".join(protocols),
            # For each listener.
            "num.network.threads": 1,
            # Nothing expires here, and the brokers need their time.
            "log.retention.check.interval.ms": 60_000,
        }

    async def _serve(self):
        servers = [
            await asyncio.start_server(partial(link.relay, listener), *relay.split(":"))
            for link in self._links.values()
            for listener, relay in zip(link.listeners, link.relays, strict=True)
        ]
        await self._closing.wait()
        for server in servers:
            server.close()
        for task in (connections := asyncio.all_tasks() - {asyncio.current_task()}):
            task.cancel()
        await asyncio.gather(*connections, return_exceptions=True)
