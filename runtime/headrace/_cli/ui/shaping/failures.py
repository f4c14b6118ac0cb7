"""The view of what fails in an app."""

from collections.abc import Iterator

from headrace._cli.ui.reading.answers import Answer
from headrace._cli.ui.reading.source import AppState
from headrace._cli.ui.shaping.head import head_of
from headrace._cli.ui.views import FailuresView, Notice

_POLICIES = {
    "fail": "A record that fails stops its task, which is then tried again from its last commit.",
    "skip": "A record that fails is skipped, and no copy is kept.",
    "deadLetter": "A record that fails goes to the dead-letter topic, and the app goes on.",
}


def failures_view(app: AppState) -> FailuresView:
    view = FailuresView(head=head_of(app), problems=list(_problems(app.watch.answers)))
    if (sight := app.watch.sight) and sight.now.inspections:
        newest = max(sight.now.inspections, key=lambda each: each.started_at)
        view.policy = _POLICIES[newest.on_error]
        view.dead_letter_topic = newest.dead_letter_topic
        view.command = app.letters_command if newest.dead_letter_topic else None
        view.failures = sight.overview.failures
    return view


def _problems(answers: list[Answer]) -> Iterator[Notice]:
    for answer in answers:
        if not answer.report:
            yield Notice(level="warning", text=f"{answer.name} does not tell its failures: {answer.why}")
            continue
        for thread in answer.report.threads:
            parked = {task.problem: f"Task {task.id} is parked on {answer.name}" for task in thread.parked}
            own = {thread.problem: f"Thread {thread.number} of {answer.name}"} if thread.problem else {}
            for problem, where in (own | parked).items():
                yield Notice(level="error", text=f"{where}: {problem.reason}: {problem.message}")
