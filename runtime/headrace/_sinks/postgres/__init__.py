"""Upserts, deletes and appends rows, with the batch's offset in the same transaction."""
