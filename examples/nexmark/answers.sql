-- What each query must give once all its input has arrived, for SQLite.
-- The tables are person, auction, bid and side_input. Times are epoch milliseconds.
-- bid also has `arrival`, the wall clock when the bid was read.

create view q0 as select auction, bidder, price, dateTime, extra from bid;

create view q1 as select auction, bidder, price * 908 / 1000.0 as price, dateTime, extra from bid;

create view q2 as select auction, price from bid where auction % 123 = 0;

create view q3 as
select name, city, state, auction.id
from person join auction on seller = person.id
where state in ('CA', 'ID', 'OR') and category = 10;

-- Each auction with its highest bid while it was open. Of equal bids, the first wins.
create view sale as
select * from (
    select auction.*, bid.auction, bidder, price, bid.dateTime as bid_dateTime, bid.extra as bid_extra,
        row_number() over (partition by id order by price desc, bid.dateTime) as place
    from auction join bid on bid.auction = id and bid.dateTime between auction.dateTime and expires
)
where place = 1;

create view q4 as select category as id, sum(price) / count(*) as final from sale group by category;

create view q5 as
with hop(back) as (values (0), (1), (2), (3), (4))
select auction, num, starttime from (
    select auction, count(*) as num, (dateTime / 2000 - back) * 2000 as starttime,
        rank() over (partition by dateTime / 2000 - back order by count(*) desc) as place
    from bid, hop
    group by auction, dateTime / 2000 - back
)
where place = 1;

create view q6 as
select seller, sum(price) / count(*) as avg_price from (
    select seller, price, row_number() over (partition by seller order by expires desc, id desc) as age
    from sale
)
where age <= 10
group by seller;

create view q7 as
with highest as (select dateTime / 10000 * 10000 as starttime, max(price) as price from bid group by 1)
select auction, bidder, price, dateTime, extra
from highest join bid using (price)
where dateTime between starttime and starttime + 10000;

create view q8 as
select id, name, dateTime / 10000 * 10000 as stime
from person
where (id, dateTime / 10000) in (select seller, dateTime / 10000 from auction);

create view q9 as
select id, itemName, description, initialBid, reserve, dateTime, expires, seller, category, extra,
    auction, bidder, price, bid_dateTime, bid_extra
from sale;

create view dated_bid as
select *, date(dateTime / 1000, 'unixepoch') as day, strftime('%H:%M', dateTime / 1000, 'unixepoch') as minute,
    1 + (price >= 10000) + (price >= 1000000) as band
from bid;

create view q10 as select auction, bidder, price, dateTime, extra, day as dt, minute as hm from dated_bid;

create view q11 as
with paused as (
    select bidder, dateTime,
        dateTime - lag(dateTime, 1, dateTime) over (partition by bidder order by dateTime) > 10000 as is_first
    from bid
), numbered as (
    select bidder, dateTime, sum(is_first) over (partition by bidder order by dateTime) as session from paused
)
select bidder, count(*) as bid_count, min(dateTime) as starttime, max(dateTime) + 10000 as endtime
from numbered
group by bidder, session;

create view q12 as
select bidder, count(*) as bid_count, arrival / 10000 * 10000 as starttime, arrival / 10000 * 10000 + 10000 as endtime
from bid
group by bidder, arrival / 10000;

create view q13 as
select auction, bidder, price, dateTime, value from bid join side_input on key = auction % 10000;

create view q14 as
select auction, bidder, price * 908 / 1000.0 as price,
    case
        when minute between '08:00' and '18:59' then 'dayTime'
        when minute between '07:00' and '19:59' then 'otherTime'
        else 'nightTime'
    end as bidTimeType,
    dateTime, extra, length(extra) - length(replace(extra, 'c', '')) as c_counts
from dated_bid
where price * 908 between 1000000001 and 49999999999;

create view q15 as
select day,
    count(*) as total_bids, sum(band = 1) as rank1_bids, sum(band = 2) as rank2_bids, sum(band = 3) as rank3_bids,
    count(distinct bidder) as total_bidders,
    count(distinct iif(band = 1, bidder, null)) as rank1_bidders,
    count(distinct iif(band = 2, bidder, null)) as rank2_bidders,
    count(distinct iif(band = 3, bidder, null)) as rank3_bidders,
    count(distinct auction) as total_auctions,
    count(distinct iif(band = 1, auction, null)) as rank1_auctions,
    count(distinct iif(band = 2, auction, null)) as rank2_auctions,
    count(distinct iif(band = 3, auction, null)) as rank3_auctions
from dated_bid
group by day;

create view q16 as
select channel, day, max(minute) as minute,
    count(*) as total_bids, sum(band = 1) as rank1_bids, sum(band = 2) as rank2_bids, sum(band = 3) as rank3_bids,
    count(distinct bidder) as total_bidders,
    count(distinct iif(band = 1, bidder, null)) as rank1_bidders,
    count(distinct iif(band = 2, bidder, null)) as rank2_bidders,
    count(distinct iif(band = 3, bidder, null)) as rank3_bidders,
    count(distinct auction) as total_auctions,
    count(distinct iif(band = 1, auction, null)) as rank1_auctions,
    count(distinct iif(band = 2, auction, null)) as rank2_auctions,
    count(distinct iif(band = 3, auction, null)) as rank3_auctions
from dated_bid
group by channel, day;

create view q17 as
select auction, day,
    count(*) as total_bids, sum(band = 1) as rank1_bids, sum(band = 2) as rank2_bids, sum(band = 3) as rank3_bids,
    min(price) as min_price, max(price) as max_price, sum(price) / count(*) as avg_price, sum(price) as sum_price
from dated_bid
group by auction, day;

create view q18 as
select auction, bidder, price, channel, url, dateTime, extra from (
    select *, row_number() over (partition by auction, bidder order by dateTime desc, price desc) as age from bid
)
where age = 1;

create view q19 as
select * from (
    select auction, bidder, price, channel, url, dateTime, extra,
        row_number() over (partition by auction order by price desc, dateTime) as rank_number
    from bid
)
where rank_number <= 10;

create view q20 as
select bid.auction, bidder, price, channel, url, bid.dateTime as bid_dateTime, bid.extra as bid_extra,
    itemName, description, initialBid, reserve, auction.dateTime as auction_dateTime, expires, seller, category,
    auction.extra as auction_extra
from auction join bid on bid.auction = id
where category = 10;

create view q21 as
with known(name, id) as (values ('apple', '0'), ('google', '1'), ('facebook', '2'), ('baidu', '3')),
    found as (select *, instr('&' || url, '&channel_id=') as position from bid),
    cut as (select *, substr(url, position + length('channel_id=')) || '&' as rest from found)
select auction, bidder, price, channel, coalesce(id, substr(rest, 1, instr(rest, '&') - 1)) as channel_id
from cut left join known on name = lower(channel)
where id is not null or position > 0;

create view q22 as
select auction, bidder, price, channel,
    json_extract(parts, '$[3]') as dir1, json_extract(parts, '$[4]') as dir2, json_extract(parts, '$[5]') as dir3
from (select *, '[' || replace(json_quote(url), '/', '","') || ']' as parts from bid);
