"""What a test driver's store really holds, below what its user sees."""

_OF_THE_TASK = (b"\xfftime", b"\xffspelling")


def stored_rows(driver, store):
    """The committed rows of all partitions, as bytes, less each task's own."""
    driver.commit()
    disks = [task.stores[store].disk for task in driver._runner.tasks if store in task.stores]
    rows = (row for disk in disks for row in disk.page(b"", b"\xff\xff", 10**9))
    return {key: value for key, value in rows if key not in (*_OF_THE_TASK, b"\xffcheckpoint")}
