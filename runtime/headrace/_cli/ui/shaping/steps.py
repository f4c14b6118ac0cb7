"""The views of an app's graph, and of one of its steps."""

from collections import Counter

from msgspec.structs import asdict, replace

from headrace._cli.inspecting.combining.figures import Overview, StepFigures, Wait
from headrace._cli.ui import views
from headrace._cli.ui.reading.source import AppState
from headrace._cli.ui.reading.watch import Sight
from headrace._cli.ui.refusals import Refused
from headrace._cli.ui.shaping.findings import findings_in, hot_key, is_held_back
from headrace._cli.ui.shaping.head import head_of
from headrace.model.inspection import find_step


def app_view(app: AppState) -> views.AppView:
    view = views.AppView(head=head_of(app), history=app.history, marks=app.marks, conditions=app.conditions)
    if not (sight := app.watch.sight):
        return view
    overview = sight.overview
    nodes = [_node(each, overview) for each in overview.steps]
    passed: Counter[tuple[str, str]] = Counter()
    for edge in (edge for each in sight.now.inspections for edge in each.edges):
        passed[edge.source, edge.target] += edge.records
    return replace(
        view,
        nodes=[replace(node, step=replace(node.step, code=None)) for node in nodes],
        links=[
            views.Link(**asdict(edge), records=passed[edge.source, edge.target]) for edge in overview.edges
        ],
        findings=list(findings_in(overview)),
        activities=[views.TimeShare(name=name, share=share) for name, share in overview.activities.items()],
    )


def step_view(app: AppState, wanted: str) -> views.StepView:
    if not (sight := app.watch.sight) or not sight.overview.steps:
        return views.StepView(head=head_of(app), node=None, history=views.StepHistory())
    overview, figures = sight.overview, step_in(sight, wanted)
    step, has_rates = figures.step.id, not app.watch.is_file_run
    return views.StepView(
        head=head_of(app),
        node=_node(figures, overview),
        children=[edge.target for edge in overview.edges if edge.source == step],
        findings=list(findings_in(overview, step)),
        history=app.watch.step_history(step),
        clock=_clock(step, figures.wait, sight) if figures.wait else None,
        hot_keys=[
            views.KeyRow(k.key, k.share, k.rate if has_rates else None, k.partition) for k in figures.hot_keys
        ],
        large_rows=figures.large_rows,
        failures=[each for each in overview.failures if each.step == step],
    )


def step_in(sight: Sight, wanted: str) -> StepFigures:
    steps = sight.overview.steps
    if not (found := find_step([each.step for each in steps], wanted)):
        raise Refused(404, "NoSuchStep", f"The app has no step {wanted}. Its topology may have changed.")
    return next(each for each in steps if each.step is found)


def _node(figures: StepFigures, overview: Overview) -> views.Node:
    totals, hot, micros = figures.totals, hot_key(figures), figures.micros_per_record
    return views.Node(
        step=figures.step,
        rate_in=figures.in_rate,
        rate_out=figures.out_rate,
        share=figures.share,
        seconds_per_record=None if micros is None else micros / 1e6,
        error_rate=figures.error_rate,
        records_in=totals.records_in,
        records_out=totals.records_out,
        errors=totals.errors,
        dropped=totals.dropped,
        late=totals.late,
        duplicates=totals.duplicates,
        is_bottleneck=overview.verdict is not None and overview.verdict.bottleneck == figures.step.id,
        is_slowest=overview.verdict is not None and overview.verdict.slowest == figures.step.id,
        hot_share=hot.share if hot else None,
        is_held_back=is_held_back(figures),
    )


def _clock(step: str, wait: Wait, sight: Sight) -> views.StepClock:
    owners = {c.partition: i.report.name for i in sight.now.inspections for c in i.clocks.get(step, ())}
    # Tasks that follow one watermark are level, and then none of them is to blame.
    stands_out = len({clock.time for clock in wait.clocks}) > 1
    partitions = [
        views.PartitionClock(
            partition=clock.partition,
            instance=owners[clock.partition],
            time=clock.time,
            topic=clock.topic,
            is_idle=clock.is_idle,
            due=clock.due,
            is_slowest=stands_out and clock is wait.clock and wait.holder is clock,
        )
        for clock in wait.clocks
    ]
    return views.StepClock(time=wait.clock.time, text=wait.sentence, partitions=partitions)
