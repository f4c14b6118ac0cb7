"""Stores: RocksDB, which holds only committed rows, behind a cache that holds the rest."""
