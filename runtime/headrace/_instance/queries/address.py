"""Where the app's other instances reach this one."""

import ipaddress
import socket
from urllib.parse import urlsplit

from headrace._errors import HeadraceError


def advertised_address(given: str | None, listening: tuple[str, int]) -> tuple[str, int]:
    host, port = listening
    if given is None:
        return (socket.gethostname() if host in ("", "0.0.0.0", "::", "[::]") else host.strip("[]")), port
    try:
        return str(ipaddress.ip_address(given)), port
    except ValueError:
        pass
    try:
        parts = urlsplit(f"//{given}")
        if parts.hostname and parts.netloc == given and parts.username is None:
            return parts.hostname, parts.port or port
    except ValueError:
        pass
    raise HeadraceError(f"--advertised-address must be HOST or HOST:PORT, not {given!r}")
