"""Takes a reading from an app's pods, or says why their reports cannot be used just now."""

import re

from headrace.model.report import Problem
from headrace_operator.autoscale.meter import Reading
from headrace_operator.observed import Observed, revision_of
from headrace_operator.plan.resizing import resize_of
from headrace_operator.plan.totals import add_up
from headrace_operator.size import Size

NOT_ACCEPTED = Problem("NotAccepted", "The size holds while the spec cannot be applied")
_TASK_ID = re.compile("[0-9]{1,9}_[0-9]{1,9}")


def take_reading(observed: Observed, size: Size) -> Reading | Problem:
    accepted = observed.status.condition("Accepted")
    if accepted and accepted.status == "False":
        return NOT_ACCEPTED
    if size.instances == 0:
        return Problem("NoInstances", "No pod runs, so there is nothing to measure")
    if observed.is_trying or any(
        each.revision != revision_of(observed.template) for each in observed.instances
    ):
        return Problem("RollingOut", "The size holds until every pod is on the current revision")
    if observed.surge:
        return Problem("HandingOver", "The size holds while an added pod stands in for another")
    totals = add_up(observed.instances)
    if (resize := resize_of(observed.instances)) and resize.stage == "Switching":
        return Problem("Resizing", "The size holds while the app switches to its new partitions")
    if totals.restoring_tasks:
        return Problem("Restoring", "The size holds while tasks restore")
    reports = {each.uid: each.report for each in observed.instances if each.report}
    reading = {(uid, thread.number): thread for uid, report in reports.items() for thread in report.threads}
    tasks = [task for thread in reading.values() for task in thread.tasks]
    if any(thread.problem for thread in reading.values()):
        return Problem("NoData", "The size holds while a thread reports a fault")
    if totals.moving_slots:
        return Problem("Moving", "The size holds while slots move")
    # Old pods keep more threads for as long as a new pod cannot start.
    settled = all(
        report.ready and len(report.threads) == report.wanted_threads >= size.threads
        for report in reports.values()
    )
    if reports and not (settled and totals.all_running and len(tasks) == totals.tasks):
        return Problem("Rebalancing", "The size holds until every task runs, and every thread has joined")
    if totals.lag is None or not all(_TASK_ID.fullmatch(task.id) for task in tasks):
        return Problem("NoData", "The size holds while the lag is unknown")
    return reading
