"""Brokers with a second listener, reached through a relay that can go silent as a broken link does."""

import asyncio
import contextlib
import threading

from tests.harness.kafka import KafkaCluster, free_addresses


class CuttableKafka(KafkaCluster):
    def __enter__(self):
        addresses = free_addresses("127.0.0.1", 2 * self.brokers)
        self._listeners, self._relays = addresses[: self.brokers], addresses[self.brokers :]
        self.relayed_servers = ",".join(self._relays)
        self._loop = asyncio.new_event_loop()
        self._link_is_up = asyncio.Event()
        self._link_is_up.set()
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

    def cut(self):
        """Hold all bytes. They are delivered late, once the link is mended."""
        self._loop.call_soon_threadsafe(self._link_is_up.clear)

    def mend(self):
        self._loop.call_soon_threadsafe(self._link_is_up.set)

    def _broker_settings(self, broker):
        settings = super()._broker_settings(broker)
        return settings | {
            "listeners": f"{settings['listeners']},RELAYED://{self._listeners[broker]}",
            "advertised.listeners": f"{settings['listeners']},RELAYED://{self._relays[broker]}",
            "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,RELAYED:PLAINTEXT",
        }

    async def _serve(self):
        servers = [
            await asyncio.start_server(lambda r, w, to=listener: self._relay(r, w, to), *relay.split(":"))
            for listener, relay in zip(self._listeners, self._relays, strict=True)
        ]
        await self._closing.wait()
        for server in servers:
            server.close()
        for task in (connections := asyncio.all_tasks() - {asyncio.current_task()}):
            task.cancel()
        await asyncio.gather(*connections, return_exceptions=True)

    async def _relay(self, client_reader, client_writer, listener):
        with contextlib.closing(client_writer), contextlib.suppress(OSError, asyncio.CancelledError):
            broker_reader, broker_writer = await asyncio.open_connection(*listener.split(":"))
            await asyncio.gather(
                self._pump(client_reader, broker_writer), self._pump(broker_reader, client_writer)
            )

    async def _pump(self, reader, writer):
        with contextlib.closing(writer), contextlib.suppress(OSError):
            while data := await reader.read(1 << 16):
                await self._link_is_up.wait()
                writer.write(data)
                await writer.drain()
