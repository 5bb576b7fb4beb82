"""Parameter distributions for scikit-learn's `RandomizedSearchCV`."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from ConfigSpace import ConfigurationSpace

from nd_automl.model.dataset import as_seed
from nd_automl.space import configuration_space
from nd_automl.space.configuration import hierarchy_of, learner_of, structure_of


class _Draw:
    def __init__(self, space: ConfigurationSpace, convert: Callable[[dict[str, Any]], Any]) -> None:
        self.space = space
        self.convert = convert

    def rvs(self, random_state: Any = None) -> Any:
        self.space.seed(as_seed(random_state))
        return self.convert(dict(self.space.sample_configuration()))


def param_distributions(
    labels: Iterable[Any] | None = None,
    space: Any = "default",
    prefix: str = "",
    *,
    taxonomy: Any = None,
    order: Any = None,
) -> dict[str, Any]:
    """For a `NestedDichotomyClassifier`. In a pipeline, `prefix` is its step's name and `__`.

    Pass `y`, or its labels, to draw trees as well as heuristics. A `taxonomy` or an `order` goes
    to the classifier too.
    """
    labels = None if labels is None else list(dict.fromkeys(labels))
    whole = configuration_space(labels, space, taxonomy=taxonomy, order=order)
    hierarchy, steering = (
        hierarchy_of(labels, taxonomy, order),
        {"taxonomy": taxonomy, "order": order},
    )
    return {
        f"{prefix}estimator": _Draw(whole, learner_of),
        f"{prefix}structure": _Draw(whole, partial(structure_of, hierarchy=hierarchy)),
        **{prefix + name: [given] for name, given in steering.items() if given is not None},
    }
