-- The shop's tables, and the rows that they hold when Debezium takes its snapshot.
CREATE TABLE customers (id int PRIMARY KEY, name text NOT NULL, country text NOT NULL);
CREATE TABLE orders (id int PRIMARY KEY, customer_id int NOT NULL, placed_at timestamp NOT NULL);
CREATE TABLE order_lines (
    order_id int,
    line_no int,
    item text NOT NULL,
    quantity int NOT NULL,
    price numeric(10, 2) NOT NULL,
    PRIMARY KEY (order_id, line_no)
);

INSERT INTO customers VALUES (1, 'Ada', 'GB'), (2, 'Émile', 'FR'), (3, 'Grete', 'DE'), (4, 'Niels', 'DK');
INSERT INTO orders VALUES
    (101, 1, '2025-03-14 09:00'), (102, 2, '2025-03-14 09:30'), (103, 3, '2025-03-14 10:15'),
    (104, 4, '2025-03-14 11:00');
INSERT INTO order_lines VALUES
    (101, 1, 'tea', 2, 4.10), (101, 2, 'teapot', 1, 24.90), (102, 1, 'coffee', 3, 7.35),
    (102, 2, 'filters', 1, 2.20), (103, 1, 'cocoa', 4, 3.30), (104, 1, 'kettle', 1, 39.00);
