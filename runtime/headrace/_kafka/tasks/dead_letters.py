"""Signs a dead letter and makes it fit its topic. One that the brokers refused would have nowhere to go."""

from headrace._serdes.records import Outgoing
from headrace._verbs.kit.letters import PREFIX
from headrace._verbs.kit.topic_rules import TopicRules

_WHERE = [f"{PREFIX}{name}" for name in ("topic", "partition", "offset")]
_RECORD = f"{PREFIX}record"


def fitted_letter(letter: Outgoing, rules: TopicRules, application_id: str, life: str) -> Outgoing:
    """Its headers still say where the whole record can be read. `life` changes when the app is reset."""
    topic, key, value, timestamp, headers, route = letter
    headers = [*(headers or ()), (f"{PREFIX}app", application_id.encode()), (f"{PREFIX}life", life.encode())]
    size = len(key or b"") + len(value or b"") + sum(len(name) + len(text or b"") for name, text in headers)
    if size > rules.max_bytes and _RECORD in dict(headers):
        # The value is only for people to read, and a replay needs the header.
        size, value = size - len(value or b""), b""
    if size > rules.max_bytes:
        key, value = None, b""
        headers = [(name, text) for name, text in headers if name.startswith(PREFIX) and name != _RECORD]
        headers.append((f"{PREFIX}omitted", b"%d" % size))
    if key is None and rules.needs_key:
        key = b"/".join(dict(headers).get(name) or b"" for name in _WHERE)
        headers.append((f"{PREFIX}keyless", b"true"))
    return topic, key, value, timestamp, headers, route
