"""A topology as the steps that its user wrote, whatever the plan has fused, shared or added."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from headrace._compile.graph.draft import Draft
from headrace._compile.graph.graph import Graph
from headrace._compile.graph.nodes import GlobalSource, Node
from headrace._compile.graph.written_step import Place, WrittenStep


@dataclass(eq=False)
class MappedStep:
    written: WrittenStep
    nodes: list[Node]
    included: list[WrittenStep] = field(default_factory=list)
    """The steps that add no node of their own, and whose work it does."""
    parents: list["MappedStep"] = field(default_factory=list)
    id: str = ""
    """Its name if it has one, and else its label."""


class StepMap:
    """The nodes are the draft's. A plan keeps the ids of those that it keeps."""

    def __init__(self, draft: Draft) -> None:
        self.graph = graph = Graph(draft.nodes)
        self.by_label: dict[str, MappedStep] = {}
        self._steps = [*self._map(draft)]
        # Two branches below processors may have one name.
        names = Counter(step.written.name for step in self._steps)
        for step in self._steps:
            step.id = name if (name := step.written.name) and names[name] == 1 else step.written.label
        self.exits = {
            node.id
            for node in graph
            if not graph.children(node) or any(child.step != node.step for child in graph.children(node))
        }
        """The nodes whose records leave their step."""
        self.packages = frozenset(it.source.package for it in draft.steps if isinstance(it.source, Place))
        """Those of the Python code that added steps."""
        loaders = {node.store: node for node in graph.of_type(GlobalSource)}
        for step in self:
            above = [parent for node in step.nodes for parent in graph.parents(node)]
            above += [loaders[store] for node in step.nodes for store in node.global_stores]
            labels = dict.fromkeys(node.step for node in above if node.step != step.written.label)
            step.parents = [self.by_label[label] for label in labels]

    def __iter__(self) -> Iterator[MappedStep]:
        """Parents first."""
        return iter(self._steps)

    def id_of(self, label: str) -> str | None:
        return self.by_label[label].id if label in self.by_label else None

    def from_step(self, step_id: str) -> set[str]:
        """Its id, and those of all the steps below it."""
        found = {step_id}
        for step in self:
            if any(parent.id in found for parent in step.parents):
                found.add(step.id)
        return found

    def _map(self, draft: Draft) -> Iterator[MappedStep]:
        nodes = defaultdict(list)
        for node in self.graph:
            nodes[node.step].append(node)
        reshaping = {it.step: table.step for table in self.graph.of_type(GlobalSource) for it in table.steps}
        waiting: list[WrittenStep] = []
        for written in draft.steps:
            if written.label in reshaping:
                self.by_label[written.label] = self.by_label[reshaping[written.label]]
                self.by_label[written.label].included.append(written)
            elif written.label in nodes:
                step = MappedStep(written, nodes[written.label], waiting)
                self.by_label |= {each.label: step for each in (*waiting, written)}
                waiting = []
                yield step
            else:
                waiting.append(written)
