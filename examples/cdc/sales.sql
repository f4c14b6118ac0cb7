-- The table that sales.yaml keeps up to date.
CREATE SCHEMA reports;
CREATE TABLE reports.sales (
    order_id int,
    line_no int,
    customer text NOT NULL,
    country text NOT NULL,
    placed_at timestamp NOT NULL,
    item text NOT NULL,
    amount numeric(12, 2) NOT NULL,
    PRIMARY KEY (order_id, line_no)
);

-- What it should hold.
CREATE VIEW reports.expected_sales AS
SELECT order_id, line_no, name AS customer, country, placed_at, item, quantity * price AS amount
FROM order_lines JOIN orders ON order_id = orders.id JOIN customers ON customer_id = customers.id;
