"""Makes a dead letter fit its topic, since one that the brokers refused would have nowhere else to go."""

from headrace._serdes.records import Outgoing
from headrace._verbs.topic_rules import TopicRules

_OURS = "headrace."
_WHERE = [f"{_OURS}{name}" for name in ("topic", "partition", "offset")]


def fitted_letter(letter: Outgoing, rules: TopicRules) -> Outgoing:
    """Its headers still say where the whole record can be read."""
    topic, key, value, timestamp, headers, route = letter
    headers = headers or []
    size = len(key or b"") + len(value or b"") + sum(len(name) + len(text or b"") for name, text in headers)
    if size > rules.max_bytes:
        key, value = None, b""
        headers = [header for header in headers if header[0].startswith(_OURS)]
        headers.append((f"{_OURS}omitted", b"%d" % size))
    if key is None and rules.needs_key:
        key = b"/".join(dict(headers).get(name) or b"" for name in _WHERE)
    return topic, key, value, timestamp, headers, route
