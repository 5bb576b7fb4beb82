"""What a node is to be fitted with. These are plain values: hashable, and JSON both ways."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from nd_automl.tags import stored

MARGIN_LIMIT = 12.0
"""A blend clips its terms here, so that one certain and wrong term cannot outvote the rest."""


def plain(value: Any) -> Any:
    """As a hashable Python value: ConfigSpace gives NumPy scalars, and JSON gives lists."""
    if isinstance(value, list | tuple):
        return tuple(plain(item) for item in value)
    return value.item() if isinstance(value, np.generic) else value


@stored("learner")
@dataclass(frozen=True)
class Learner:
    """A catalogue learner with its settings, or a user's estimator.

    >>> print(Learner.of("svm", C=10.0))
    svm(C=10)
    """

    name: str
    settings: tuple[tuple[str, Any], ...] = ()
    flat: bool = False  # one multi-class fit serves every node
    raw: bool = False  # skip inner calibration, because a blend's weights do that job
    estimator: Any = field(default=None, compare=False)
    identity: int = 0  # tells one user's estimator from another

    @classmethod
    def of(cls, name: str, /, *, flat: bool = False, raw: bool = False, **settings: Any) -> Self:
        return cls(name, tuple(sorted((k, plain(v)) for k, v in settings.items())), flat, raw)

    @classmethod
    def wrap(cls, estimator: Any) -> Self:
        return cls(type(estimator).__name__, estimator=estimator, identity=id(estimator))

    def with_settings(self, **settings: Any) -> Self:
        return replace(self, settings=tuple(sorted((dict(self.settings) | settings).items())))

    @property
    def n_trees(self) -> int:
        """With the setting `trees`, the one multi-class fit is itself that many dichotomies."""
        return dict(self.settings).get("trees", 0) if self.flat else 0

    @property
    def at_nodes(self) -> Self:
        """The same learner, fitted node by node."""
        return replace(
            self, flat=False, settings=tuple(s for s in self.settings if s[0] != "trees")
        )

    @property
    def key(self) -> str:
        return f"{self.name}{self.settings}{self.raw}{self.identity}"

    @property
    def family(self) -> str:
        return f"{'nested' if self.n_trees else 'flat'} {self.name}" if self.flat else self.name

    def __str__(self) -> str:
        shown = (f"{k}={v:.3g}" if isinstance(v, float) else f"{k}={v}" for k, v in self.settings)
        return f"{self.family}({', '.join(shown)})" if self.settings else self.family


@stored("pool")
@dataclass(frozen=True)
class Pool:
    """A weighted sum of flat or nested learners' log-probabilities, normalised."""

    terms: tuple[tuple[Learner, float], ...]

    flat = True

    @property
    def family(self) -> str:
        if len(self.terms) == 1:
            return self.terms[0][0].family
        return "nested blend" if any(learner.n_trees for learner, _ in self.terms) else "flat blend"

    @property
    def key(self) -> str:
        return str([(learner.key, weight) for learner, weight in self.terms])

    def __str__(self) -> str:
        return " + ".join(f"{weight:.2f} {learner}" for learner, weight in self.terms)


Source = Learner | Pool


@stored("blend")
@dataclass(frozen=True)
class Blend:
    """A node's margin as a weighted sum of margins. With one term, that is Platt scaling."""

    terms: tuple[tuple[Source, float], ...]
    bias: float = 0.0  # toward the left side

    @property
    def family(self) -> str:
        """For people to read."""
        if len(families := {source.family for source, _ in self.terms}) == 1:
            return families.pop()
        return f"blend of {len(set(learners_in(self)))}"

    def __str__(self) -> str:
        return " + ".join(f"{weight:.2f} [{source}]" for source, weight in self.terms)


NodeSpec = Learner | Pool | Blend


def learners_in(spec: NodeSpec) -> list[Learner]:
    if isinstance(spec, Learner):
        return [spec]
    return [learner for source, _ in spec.terms for learner in learners_in(source)]


def to_json(source: NodeSpec) -> dict[str, Any]:
    if not isinstance(source, Learner):
        return {"pool": [[to_json(learner), weight] for learner, weight in source.terms]}
    if source.estimator is not None:
        return {"estimator": repr(source.estimator)}
    settings = dict(source.settings)
    return {"learner": source.name, "settings": settings, "flat": source.flat, "raw": source.raw}


def from_json(data: dict[str, Any]) -> Any:
    if "estimator" in data:
        raise ValueError(f"A recipe cannot rebuild your own estimator, {data['estimator']}.")
    if "pool" in data:
        return Pool(tuple((from_json(learner), weight) for learner, weight in data["pool"]))
    return Learner.of(data["learner"], flat=data["flat"], raw=data["raw"], **data["settings"])
