UPDATE typed SET id = id;
UPDATE toasted SET version = 2;
TRUNCATE rates;
SELECT pg_logical_emit_message(true, 'audit', 'the last change');
