"""Whom the rows of each kind of join belong to. See docs/formats.md."""

from headrace._serdes.stored.keys import NUMBER_SIZE
from headrace._verbs.joins.foreign_key import ForeignKeyJoin, Subscriptions
from headrace._verbs.joins.streams import StreamJoin
from headrace._verbs.joins.tables import TableJoin
from headrace._verbs.joins.until import UntilJoin
from headrace._verbs.joins.windowed import WindowJoin
from headrace._verbs.kit.rows import Rows, rows_of, table_rows

_OF_STREAMS = {b"L": 1, b"R": 1} | dict.fromkeys((b"A", b"B", b"C", b"D"), 1 + NUMBER_SIZE)

# A tail has only to differ from those that its own key has, so any next one that is high enough will do.
rows_of.register(StreamJoin, lambda node, store: Rows(_OF_STREAMS, {b"N": max, b"TL": max, b"TR": max}))
rows_of.register(UntilJoin, lambda node, store: Rows(_OF_STREAMS))
rows_of.register(WindowJoin, lambda node, store: Rows(_OF_STREAMS))
rows_of.register(TableJoin, table_rows)
rows_of.register(ForeignKeyJoin, table_rows)
# They start with the right key. The left row's partition in their values is ignored once that side has moved.
rows_of.register(Subscriptions, table_rows)
