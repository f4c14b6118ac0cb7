"""Shows what a reset would do, asks, and does it."""

from itertools import groupby

import typer

from headrace._cli.apps import plan_of
from headrace._errors import HeadraceError
from headrace._kafka.reset import Move, open_reset
from headrace.model.app import StreamApp, check_start


def reset_app(app: StreamApp, to: str | None, for_good: bool, confirmed: bool, dry_run: bool) -> None:
    if for_good and to is not None:
        raise typer.BadParameter("--delete-topics leaves no offsets, so it cannot go with --to")
    start = None if for_good else _checked(to or app.spec.start_from)
    with open_reset(app, plan_of(app)) as reset:
        plan = reset.plan(start)
        verb = "remove" if for_good else "reset"
        print(f"To {verb} {app.application_id} on {app.spec.cluster.bootstrap_servers}:")
        print(f"  delete the offsets of the group {app.application_id}")
        for topic in plan.topics:
            print(f"  delete the topic {topic}")
        _show(plan.moves)
        print("Input and output topics keep their records. State is lost.")
        if dry_run:
            return
        if not confirmed:
            typer.confirm("Go ahead?", abort=True)
        reset.apply(plan)
    print("Done." if for_good else "Done. Each instance drops its old files when it next runs.")


def reset_offsets(app: StreamApp, to: str | None, confirmed: bool, dry_run: bool) -> None:
    """Lets an app go on, with its state, where its offsets are lost or point at nothing."""
    with open_reset(app, plan_of(app)) as reset:
        plan = reset.plan_keeping_state(_checked(to or "earliest"))
        if not plan.moves:
            print(f"{app.application_id} can go on in every partition, so there is nothing to change.")
            return
        print(f"To let {app.application_id} go on, on {app.spec.cluster.bootstrap_servers}:")
        _show(plan.moves)
        print("Its state is kept, so records that it reads a second time count twice.")
        if dry_run:
            return
        if not confirmed:
            typer.confirm("Go ahead?", abort=True)
        reset.apply(plan)
    print("Done.")


def _checked(start: str) -> str:
    try:
        return check_start(start)
    except ValueError as error:
        raise HeadraceError(f"--to: {error}") from None


def _show(moves: list[Move]) -> None:
    for topic, of_topic in groupby(moves, lambda move: move.place[0]):
        print(f"  start {topic} from", *map(_describe, of_topic), sep="\n")


def _describe(move: Move) -> str:
    now = "none" if move.committed is None else move.committed
    return f"    partition {move.place[1]}: offset {move.target} (now {now}, end {move.end})"
