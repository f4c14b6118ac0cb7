from tests.unit.embedded import driver_for, rows


def deduplicating(source="", options=""):
    return f"""
        - stream: {{topic: in, {source}}}
        - dropDuplicates: {{by: value, store: s, {options}}}
        - to: {{topic: out}}
    """


def test_duplicates_are_found_across_partitions_and_records_keep_their_keys():
    with driver_for(deduplicating(), partitions=4) as driver:
        driver.pipe_all("in", zip("abcdef", [1, [2], 1, None, [2], None], strict=True))
        assert rows(driver.read("out")) == [("a", 1), ("b", [2]), ("d", None)]
        assert driver.counts("duplicates") == 3


def test_within_is_measured_from_the_record_that_was_kept():
    with driver_for(deduplicating(options="within: 10ms")) as driver:
        driver.pipe_all("in", [("k", "x", time) for time in (100, 90, 110, 111, 121)])
        assert [record.timestamp for record in driver.read("out")] == [100, 111]
        driver.pipe("in", "k", "y", 122)
        assert driver.store("s") == {"y": 122}


def test_a_watermark_bounds_the_state_and_turns_late_records_away():
    with driver_for(deduplicating("watermark: {delay: 10ms}", "lateTopic: late"), cache=False) as driver:
        driver.pipe_all("in", [("k", "x", 100), ("k", "x", 95), ("k", "y", 200), ("k", "x", 100)])
        assert rows(driver.read("out")) == [("k", "x"), ("k", "y")]
        assert (rows(driver.read("late")), driver.store("s")) == ([("k", "x")], {"y": 200})


def test_a_duplicate_is_found_behind_a_newer_record_of_its_identity():
    with driver_for(deduplicating("watermark: {delay: 1m}", "within: 2ms")) as driver:
        driver.pipe_all("in", [("k", "x", time) for time in (100, 110, 100, 105, 104)])
        assert [record.timestamp for record in driver.read("out")] == [100, 110, 105]
