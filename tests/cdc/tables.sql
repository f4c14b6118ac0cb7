-- Columns and events that the example's shop does not have.
CREATE TABLE typed (
    id int PRIMARY KEY,
    fixed numeric(30, 4),
    free numeric,
    day date,
    at_millis timestamp(3),
    at_micros timestamp,
    at_zoned timestamptz,
    clock time,
    span interval,
    blob bytea,
    prices numeric(6, 2)[],
    document jsonb
);
INSERT INTO typed VALUES (
    1, 12345678901234567890.1200, -0.000123, '2025-03-14', '2025-03-14 10:30:00.123',
    '1969-12-31 23:59:59.999999', '2025-03-14 10:30:00.5+01', '10:30:00.000001', '90 minutes', '\x00ff',
    '{1.50,NULL,-2.25}', '{"a": 1}'
);
INSERT INTO typed (id) VALUES (2);
INSERT INTO typed (id, day, at_millis, at_micros, at_zoned, clock) VALUES
    (3, 'infinity', 'infinity', 'infinity', 'infinity', '24:00'),
    (4, '-infinity', '-infinity', '-infinity', '-infinity', NULL);

CREATE TABLE rates (day date PRIMARY KEY, rate numeric(8, 4));
INSERT INTO rates VALUES ('2025-03-14', 14.7600);

CREATE TABLE toasted (id int PRIMARY KEY, version int, words text, blob bytea, tags text[], counts int[], ids uuid[]);
ALTER TABLE toasted
    ALTER words SET STORAGE EXTERNAL, ALTER blob SET STORAGE EXTERNAL, ALTER tags SET STORAGE EXTERNAL,
    ALTER counts SET STORAGE EXTERNAL, ALTER ids SET STORAGE EXTERNAL;
INSERT INTO toasted (id, version, words) VALUES (1, 1, repeat('a', 2100));
INSERT INTO toasted (id, version, blob) VALUES (2, 1, repeat('a', 2100)::bytea);
INSERT INTO toasted (id, version, tags) VALUES (3, 1, ARRAY[repeat('a', 2100)]);
INSERT INTO toasted (id, version, counts) VALUES (4, 1, array_fill(1, ARRAY[530]));
INSERT INTO toasted (id, version, ids) VALUES (5, 1, array_fill(md5('')::uuid, ARRAY[135]));
