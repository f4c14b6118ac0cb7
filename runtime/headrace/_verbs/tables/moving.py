"""Whom the rows of a table belong to. See docs/formats.md."""

from headrace._compile.graph.nodes import ToTable
from headrace._serdes.stored.keys import AFTER_ALL_KEYS
from headrace._verbs.kit.rows import KEY_FIRST, Rows, rows_of, table_rows
from headrace._verbs.tables.complete import Complete

rows_of.register(ToTable, table_rows)
rows_of.register(Complete, lambda node, store: Rows(KEY_FIRST, passing=(AFTER_ALL_KEYS + b"old",)))
