"""What is known of an entry point before it is compiled, under any semantics."""

from collections import defaultdict
from typing import TypeVar

from wgslock.wgsl import tree

AnyNode = TypeVar("AnyNode", bound=tree.Node)


class Outline:
    """The statements and expressions that an entry point reaches, by their class."""

    def __init__(self, entry: tree.Function) -> None:
        self.entry, self.functions = entry, list(tree.reachable(entry))
        self._by_class: dict[type, list[tree.Node]] = defaultdict(list)
        for function in self.functions:
            for node in function.nodes:
                self._by_class[type(node)].append(node)

    def all(self, class_: type[AnyNode]) -> list[AnyNode]:
        return self._by_class[class_]  # type: ignore[return-value]
