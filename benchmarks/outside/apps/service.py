"""An HTTP server that answers GET /N with 2N after 50 ms. It does little, to leave its client the cores."""

import asyncio
import os

DELAY_S = 0.05
_HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%b"


class Doubler(asyncio.Protocol):
    def connection_made(self, transport):
        self._transport, self._received, self._loop = transport, b"", asyncio.get_running_loop()

    def data_received(self, data):
        *requests, self._received = (self._received + data).split(b"\r\n\r\n")
        for request in requests:
            body = b'{"double":%d}' % (2 * int(request.split(b" ", 2)[1][1:]))
            self._loop.call_later(DELAY_S, self._transport.write, _HEAD % (len(body), body))


async def main():
    loop = asyncio.get_running_loop()
    server = await loop.create_server(Doubler, "127.0.0.1", int(os.environ["PORT"]), backlog=2048)
    print("listening", flush=True)
    await server.serve_forever()


asyncio.run(main())
