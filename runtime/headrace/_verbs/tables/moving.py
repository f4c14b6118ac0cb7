"""Whom the rows of a table belong to. See docs/formats.md."""

from headrace._compile.graph.nodes import ToTable
from headrace._serdes.stored.keys import AFTER_ALL_KEYS, NUMBER_SIZE
from headrace._state.versions import ENDINGS, VERSIONS
from headrace._verbs.kit.expiry import with_lifetimes
from headrace._verbs.kit.rows import KEY_FIRST, Rows, rows_of
from headrace._verbs.tables.complete import Complete

_WITH_VERSIONS = Rows({**KEY_FIRST, VERSIONS: len(VERSIONS), ENDINGS: len(ENDINGS) + NUMBER_SIZE})

rows_of.register(ToTable, lambda node, store: with_lifetimes(_WITH_VERSIONS))
rows_of.register(Complete, lambda node, store: Rows(KEY_FIRST, passing=(AFTER_ALL_KEYS + b"old",)))
