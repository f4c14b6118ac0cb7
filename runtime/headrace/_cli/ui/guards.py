"""Who may ask the console: its own page, in a browser that has been given the key."""

import re
import secrets
from email.message import Message

from headrace._cli.ui.refusals import Refused

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}
# The port is free, since a tunnel may change it. Another site can only come under a name of its own.
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost)(:[0-9]{1,5})?")


def check_request(method: str, path: str, headers: Message) -> None:
    hosts = headers.get_all("Host", [])
    if len(hosts) != 1 or not _LOOPBACK.fullmatch(hosts[0]):
        raise Refused(403, "ForeignHost", "The console answers only at 127.0.0.1 and localhost.")
    # A link from elsewhere may open the page, which holds no data.
    opens_page = path == "/" and headers.get("Sec-Fetch-Dest") == "document"
    is_own_site = headers.get("Sec-Fetch-Site", "none") in ("none", "same-origin")
    if headers.get("Origin") not in (None, f"http://{hosts[0]}") or not (is_own_site or opens_page):
        raise Refused(403, "ForeignOrigin", "The console answers only its own page.")
    if method != "GET":
        raise Refused(405, "ReadOnly", "The console changes nothing, so it takes only GET.")


class Keys:
    """Loopback is open to every user of the machine. The key keeps the others from this one's rights."""

    def __init__(self, port: int) -> None:
        # Browsers share cookies between ports.
        self._cookie = f"headrace-{port}"
        self.printed = secrets.token_urlsafe(24)
        self.for_one_use = secrets.token_urlsafe(24)
        """For the browser that the command opens, whose arguments other users can read."""
        self._unused = [self.for_one_use]

    def cookie_for(self, key: str) -> str | None:
        if _are_equal(key, self.for_one_use) and self._unused:
            self._unused.clear()
        elif not _are_equal(key, self.printed):
            return None
        return f"{self._cookie}={self.printed}; Path=/api; HttpOnly; SameSite=Strict"

    def check(self, headers: Message) -> None:
        cookies = (each.strip() for each in headers.get("Cookie", "").split(";"))
        if not any(_are_equal(each, f"{self._cookie}={self.printed}") for each in cookies):
            raise Refused(401, "NoKey", "Open the address that `headrace ui` printed, with its key.")


def _are_equal(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(errors="replace"), secret.encode())
