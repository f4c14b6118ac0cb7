-- The queries in Flink's SQL, with the fields of examples/nexmark/answers.sql.
-- flink_jobs.py declares the tables person, auction and bid. A query that names `event_time` gets that column, with
-- a watermark of 4 s, and one that names `wall_clock` gets the processing time.

-- q0
SELECT auction, bidder, price, `dateTime`, extra FROM bid;

-- q1
SELECT auction, bidder, CAST(price * 908 AS DOUBLE) / 1000 AS price, `dateTime`, extra FROM bid;

-- q2
SELECT auction, price FROM bid WHERE MOD(auction, 123) = 0;

-- q3
SELECT p.name, p.city, p.state, a.id
FROM auction a JOIN person p ON a.seller = p.id
WHERE a.category = 10 AND p.state IN ('CA', 'ID', 'OR');

-- q4
WITH sale AS (
    SELECT a.category, MAX(b.price) AS price
    FROM auction a JOIN bid b ON b.auction = a.id AND b.`dateTime` BETWEEN a.`dateTime` AND a.expires
    GROUP BY a.id, a.category
)
SELECT category AS id, AVG(price) AS `final` FROM sale GROUP BY category;

-- q5
WITH counted AS (
    SELECT auction, COUNT(*) AS num, window_start, window_end
    FROM HOP(TABLE bid, DESCRIPTOR(event_time), INTERVAL '2' SECOND, INTERVAL '10' SECOND)
    GROUP BY auction, window_start, window_end
), most AS (
    SELECT MAX(num) AS num, window_start, window_end FROM counted GROUP BY window_start, window_end
)
SELECT c.auction, c.num, epoch_ms(c.window_start) AS starttime
FROM counted c JOIN most m ON c.window_start = m.window_start AND c.window_end = m.window_end AND c.num >= m.num;

-- q6
-- Flink cannot run the benchmark's OVER window on rows that change. A top 10 gives the same answer.
WITH sale AS (
    SELECT a.seller, a.expires, a.id, MAX(b.price) AS price
    FROM auction a JOIN bid b ON b.auction = a.id AND b.`dateTime` BETWEEN a.`dateTime` AND a.expires
    GROUP BY a.seller, a.expires, a.id
), aged AS (
    SELECT *, ROW_NUMBER() OVER (PARTITION BY seller ORDER BY expires DESC, id DESC) AS age FROM sale
)
SELECT seller, AVG(price) AS avg_price FROM aged WHERE age <= 10 GROUP BY seller;

-- q7
WITH highest AS (
    SELECT MAX(price) AS price, epoch_ms(window_start) AS starttime
    FROM TUMBLE(TABLE bid, DESCRIPTOR(event_time), INTERVAL '10' SECOND)
    GROUP BY window_start, window_end
)
SELECT b.auction, b.bidder, b.price, b.`dateTime`, b.extra
FROM bid b JOIN highest h ON b.price = h.price AND b.`dateTime` BETWEEN h.starttime AND h.starttime + 10000;

-- q8
WITH newcomer AS (
    SELECT id, name, window_start, window_end
    FROM TUMBLE(TABLE person, DESCRIPTOR(event_time), INTERVAL '10' SECOND)
    GROUP BY id, name, window_start, window_end
), selling AS (
    SELECT seller, window_start, window_end
    FROM TUMBLE(TABLE auction, DESCRIPTOR(event_time), INTERVAL '10' SECOND)
    GROUP BY seller, window_start, window_end
)
SELECT n.id, n.name, epoch_ms(n.window_start) AS stime
FROM newcomer n JOIN selling s ON n.id = s.seller AND n.window_start = s.window_start AND n.window_end = s.window_end;

-- q9
WITH placed AS (
    SELECT a.*, b.auction, b.bidder, b.price, b.`dateTime` AS bid_dateTime, b.extra AS bid_extra,
        ROW_NUMBER() OVER (PARTITION BY a.id ORDER BY b.price DESC, b.`dateTime`) AS place
    FROM auction a JOIN bid b ON b.auction = a.id AND b.`dateTime` BETWEEN a.`dateTime` AND a.expires
)
SELECT id, itemName, description, initialBid, reserve, `dateTime`, expires, seller, category, extra,
    auction, bidder, price, bid_dateTime, bid_extra
FROM placed WHERE place = 1;

-- q10
SELECT auction, bidder, price, `dateTime`, extra,
    DATE_FORMAT(TO_TIMESTAMP_LTZ(`dateTime`, 3), 'yyyy-MM-dd') AS dt,
    DATE_FORMAT(TO_TIMESTAMP_LTZ(`dateTime`, 3), 'HH:mm') AS hm
FROM bid;

-- q11
SELECT bidder, COUNT(*) AS bid_count,
    epoch_ms(SESSION_START(event_time, INTERVAL '10' SECOND)) AS starttime,
    epoch_ms(SESSION_END(event_time, INTERVAL '10' SECOND)) AS endtime
FROM bid
GROUP BY bidder, SESSION(event_time, INTERVAL '10' SECOND);

-- q12
SELECT bidder, COUNT(*) AS bid_count, epoch_ms(window_start) AS starttime, epoch_ms(window_end) AS endtime
FROM TUMBLE(TABLE bid, DESCRIPTOR(wall_clock), INTERVAL '10' SECOND)
GROUP BY bidder, window_start, window_end;

-- q13
SELECT auction, bidder, price, `dateTime`, side.`value`
FROM bid, LATERAL TABLE(side_input(MOD(auction, CAST(10000 AS BIGINT)))) AS side(`value`);

-- q14
SELECT auction, bidder, CAST(price * 908 AS DOUBLE) / 1000 AS price,
    CASE
        WHEN MOD(`dateTime` / 3600000, 24) BETWEEN 8 AND 18 THEN 'dayTime'
        WHEN MOD(`dateTime` / 3600000, 24) IN (7, 19) THEN 'otherTime'
        ELSE 'nightTime'
    END AS bidTimeType,
    `dateTime`, extra, count_letter(extra, 'c') AS c_counts
FROM bid
WHERE price * 908 > 1000000000 AND price * 908 < 50000000000;

-- q15
-- Here and in the next two, a day is a number until it is written, which spares formatting each bid's time.
SELECT DATE_FORMAT(TO_TIMESTAMP_LTZ(days * 86400000, 3), 'yyyy-MM-dd') AS `day`,
    COUNT(*) AS total_bids,
    COUNT(*) FILTER (WHERE price < 10000) AS rank1_bids,
    COUNT(*) FILTER (WHERE price >= 10000 AND price < 1000000) AS rank2_bids,
    COUNT(*) FILTER (WHERE price >= 1000000) AS rank3_bids,
    COUNT(DISTINCT bidder) AS total_bidders,
    COUNT(DISTINCT bidder) FILTER (WHERE price < 10000) AS rank1_bidders,
    COUNT(DISTINCT bidder) FILTER (WHERE price >= 10000 AND price < 1000000) AS rank2_bidders,
    COUNT(DISTINCT bidder) FILTER (WHERE price >= 1000000) AS rank3_bidders,
    COUNT(DISTINCT auction) AS total_auctions,
    COUNT(DISTINCT auction) FILTER (WHERE price < 10000) AS rank1_auctions,
    COUNT(DISTINCT auction) FILTER (WHERE price >= 10000 AND price < 1000000) AS rank2_auctions,
    COUNT(DISTINCT auction) FILTER (WHERE price >= 1000000) AS rank3_auctions
FROM (SELECT *, `dateTime` / 86400000 AS days FROM bid)
GROUP BY days;

-- q16
SELECT channel, DATE_FORMAT(TO_TIMESTAMP_LTZ(days * 86400000, 3), 'yyyy-MM-dd') AS `day`,
    DATE_FORMAT(TO_TIMESTAMP_LTZ(MAX(`dateTime`), 3), 'HH:mm') AS `minute`,
    COUNT(*) AS total_bids,
    COUNT(*) FILTER (WHERE price < 10000) AS rank1_bids,
    COUNT(*) FILTER (WHERE price >= 10000 AND price < 1000000) AS rank2_bids,
    COUNT(*) FILTER (WHERE price >= 1000000) AS rank3_bids,
    COUNT(DISTINCT bidder) AS total_bidders,
    COUNT(DISTINCT bidder) FILTER (WHERE price < 10000) AS rank1_bidders,
    COUNT(DISTINCT bidder) FILTER (WHERE price >= 10000 AND price < 1000000) AS rank2_bidders,
    COUNT(DISTINCT bidder) FILTER (WHERE price >= 1000000) AS rank3_bidders,
    COUNT(DISTINCT auction) AS total_auctions,
    COUNT(DISTINCT auction) FILTER (WHERE price < 10000) AS rank1_auctions,
    COUNT(DISTINCT auction) FILTER (WHERE price >= 10000 AND price < 1000000) AS rank2_auctions,
    COUNT(DISTINCT auction) FILTER (WHERE price >= 1000000) AS rank3_auctions
FROM (SELECT *, `dateTime` / 86400000 AS days FROM bid)
GROUP BY channel, days;

-- q17
SELECT auction, DATE_FORMAT(TO_TIMESTAMP_LTZ(days * 86400000, 3), 'yyyy-MM-dd') AS `day`,
    COUNT(*) AS total_bids,
    COUNT(*) FILTER (WHERE price < 10000) AS rank1_bids,
    COUNT(*) FILTER (WHERE price >= 10000 AND price < 1000000) AS rank2_bids,
    COUNT(*) FILTER (WHERE price >= 1000000) AS rank3_bids,
    MIN(price) AS min_price, MAX(price) AS max_price, AVG(price) AS avg_price, SUM(price) AS sum_price
FROM (SELECT *, `dateTime` / 86400000 AS days FROM bid)
GROUP BY auction, days;

-- q18
WITH aged AS (
    SELECT *, ROW_NUMBER() OVER (PARTITION BY auction, bidder ORDER BY `dateTime` DESC, price DESC) AS age FROM bid
)
SELECT auction, bidder, price, channel, url, `dateTime`, extra FROM aged WHERE age = 1;

-- q19
WITH ranked AS (
    SELECT *, ROW_NUMBER() OVER (PARTITION BY auction ORDER BY price DESC, `dateTime`) AS rank_number FROM bid
)
SELECT auction, bidder, price, channel, url, `dateTime`, extra, rank_number FROM ranked WHERE rank_number <= 10;

-- q20
SELECT b.auction, b.bidder, b.price, b.channel, b.url, b.`dateTime` AS bid_dateTime, b.extra AS bid_extra,
    a.itemName, a.description, a.initialBid, a.reserve, a.`dateTime` AS auction_dateTime, a.expires, a.seller,
    a.category, a.extra AS auction_extra
FROM bid b JOIN auction a ON b.auction = a.id
WHERE a.category = 10;

-- q21
-- The filter has no regular expression, so that it is matched at most once for a bid.
SELECT auction, bidder, price, channel,
    CASE LOWER(channel)
        WHEN 'apple' THEN '0' WHEN 'google' THEN '1' WHEN 'facebook' THEN '2' WHEN 'baidu' THEN '3'
        ELSE REGEXP_EXTRACT(url, '(?:^|&)channel_id=([^&]*)', 1)
    END AS channel_id
FROM bid
WHERE LOWER(channel) IN ('apple', 'google', 'facebook', 'baidu')
    OR POSITION('&channel_id=' IN url) > 0 OR POSITION('channel_id=' IN url) = 1;

-- q22
SELECT auction, bidder, price, channel,
    SPLIT_INDEX(url, '/', 3) AS dir1, SPLIT_INDEX(url, '/', 4) AS dir2, SPLIT_INDEX(url, '/', 5) AS dir3
FROM bid;
