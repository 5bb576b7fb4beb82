"""Everything that defines a model but its training rows."""

from dataclasses import dataclass, replace
from typing import Any, Self

from nd_automl.learners import specs
from nd_automl.learners.specs import Blend, Learner, NodeSpec
from nd_automl.tags import stored
from nd_automl.tree import NestedDichotomy, Split, Tree
from nd_automl.tree.splits import carried, make_split, make_tree, renumbered

Assignment = dict[Split, NodeSpec]
Fit = tuple[Learner, Split | None]


@stored("recipe")
@dataclass(frozen=True)
class Recipe:
    tree: Tree
    nodes: tuple[NodeSpec, ...]  # one for each split
    prior_power: float = 0.0

    @classmethod
    def shared(cls, tree: Tree, spec: NodeSpec) -> Self:
        return cls(tree, (spec,) * len(tree))

    @property
    def assignment(self) -> Assignment:
        return dict(zip(self.tree, self.nodes, strict=True))

    def renumbered(self, places: Any) -> Self:
        """The same model, with class i called `places[i]`."""
        splits = renumbered(self.tree, places)
        nodes = [
            replace(spec, bias=-spec.bias)
            if isinstance(spec, Blend) and make_split(*split) != split
            else spec
            for split, spec in zip(splits, self.nodes, strict=True)
        ]
        return replace(self, tree=make_tree(splits), nodes=(*carried(nodes, self.tree, places),))

    def to_json(self, labels: list[Any]) -> dict[str, Any]:
        """Nodes name their sources by number, as many nodes share few of them."""
        sources: dict[NodeSpec, int] = {}

        def entry(spec: NodeSpec) -> Any:
            if isinstance(spec, Blend):
                return {"terms": [[entry(s), w] for s, w in spec.terms], "bias": spec.bias}
            return sources.setdefault(spec, len(sources))

        nodes = [entry(spec) for spec in self.nodes]
        return {
            "tree": str(NestedDichotomy.from_splits(self.tree, labels)),
            "classes": [str(label) for label in labels],
            "learners": [specs.to_json(source) for source in sources],
            "nodes": nodes,
            "prior_power": self.prior_power,
        }

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        sources = [specs.from_json(entry) for entry in data["learners"]]
        nodes = tuple(
            sources[entry]
            if isinstance(entry, int)
            else Blend(tuple((sources[i], weight) for i, weight in entry["terms"]), entry["bias"])
            for entry in data["nodes"]
        )
        tree = NestedDichotomy.parse(data["tree"]).to_splits(data["classes"])
        return cls(tree, nodes, data["prior_power"])


def fits_needed(assignment: Assignment) -> list[Fit]:
    """The distinct fits behind some nodes. A flat learner's one fit has no split."""
    fits: dict[Fit, None] = {}
    for split, spec in assignment.items():
        for learner in specs.learners_in(spec):
            fits[learner, None if learner.flat else split] = None
    return list(fits)
