"""spec.autoscale in plain numbers. Times are in seconds."""

from collections.abc import Mapping
from dataclasses import dataclass

from headrace.model.app import StreamAppSpec
from headrace.model.autoscale import Autoscale
from headrace.model.durations import parse_duration
from headrace.model.memory import is_too_small, memory_limit
from headrace.model.workload import parse_quantity
from headrace_operator.size import Size

# A pod learns where its inputs end twice a second, so a shorter window would mostly measure that.
_SHORTEST_WINDOW, _LONGEST_WINDOW = 4, 60


@dataclass(frozen=True)
class Policy:
    least: Size
    """Of an app that is awake."""
    most: Size
    cpu_limit: float | None
    target_lag: float
    utilization: float
    catch_up_time: float
    scale_down_delay: float
    sleep_after: float | None
    wake_interval: float
    advice_only: bool
    commit_interval: float
    window: float
    """Rates are measured over this long."""

    @classmethod
    def of(cls, spec: StreamAppSpec, limits: Mapping[str, str]) -> "Policy":
        """`limits` are those that the container really has, which come before the spec's."""
        given = spec.autoscale or Autoscale()
        target = _seconds(given.target_lag)
        memory = int(parse_quantity(limits["memory"])) if "memory" in limits else memory_limit(spec)
        fitting = (n for n in range(given.threads.min, given.threads.max + 1) if not is_too_small(memory, n))
        cpu = limits.get("cpu") or ((spec.resources and spec.resources.limits) or {}).get("cpu")
        may_sleep = given.instances.min == 0 and not given.advice_only
        window = min(max(target / 10, _SHORTEST_WINDOW), _LONGEST_WINDOW)
        return cls(
            least=Size(max(1, given.instances.min), given.threads.min),
            most=Size(given.instances.max, max(fitting, default=given.threads.min)),
            cpu_limit=None if cpu is None else parse_quantity(cpu),
            target_lag=target,
            utilization=given.target_utilization / 100,
            catch_up_time=_seconds(given.catch_up_time) if given.catch_up_time else 4 * target,
            scale_down_delay=_seconds(given.scale_down_delay),
            sleep_after=_seconds(given.sleep_after) if may_sleep else None,
            wake_interval=_seconds(given.wake_interval),
            advice_only=given.advice_only,
            commit_interval=_seconds(spec.commit_interval),
            # Repartition topics fill one commit at a time.
            window=max(window, 3 * _seconds(spec.commit_interval)),
        )

    def bounded(self, size: Size) -> Size:
        return Size(
            min(max(size.instances, self.least.instances), self.most.instances),
            min(max(size.threads, self.least.threads), self.most.threads),
        )


def _seconds(duration: str) -> float:
    return parse_duration(duration) / 1000
