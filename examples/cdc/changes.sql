-- What happens after the snapshot.
INSERT INTO customers VALUES (5, 'Mary', 'GB');
INSERT INTO orders VALUES (105, 5, '2025-03-15 08:45');
INSERT INTO order_lines VALUES (105, 1, 'tea', 10, 3.90), (105, 2, 'voucher', 1, -5.00);
UPDATE order_lines SET quantity = 5 WHERE (order_id, line_no) = (102, 1);
DELETE FROM order_lines WHERE (order_id, line_no) = (101, 2);
-- A line moves to another order, which changes its primary key.
UPDATE order_lines SET order_id = 103, line_no = 2 WHERE (order_id, line_no) = (102, 2);
-- A customer moves, and takes her orders' revenue with her.
UPDATE customers SET country = 'FR' WHERE id = 3;
-- An order passes to another customer, and the first one leaves.
UPDATE orders SET customer_id = 1 WHERE id = 104;
DELETE FROM customers WHERE id = 4;
