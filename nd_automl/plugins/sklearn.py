"""Parameter distributions for scikit-learn's `RandomizedSearchCV`."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from ConfigSpace import ConfigurationSpace

from nd_automl.model.dataset import as_seed
from nd_automl.space import configuration_space
from nd_automl.space.configuration import hierarchy_of, learner_of, structure_of


class _Draw:
    """One part of a configuration. scikit-learn draws each apart, so the parts share `drawn`."""

    def __init__(
        self, space: ConfigurationSpace, convert: Callable[[Any], Any], drawn: dict[Any, Any]
    ) -> None:
        self.space, self.convert, self.drawn = space, convert, drawn
        drawn[self] = None

    def rvs(self, random_state: Any = None) -> Any:
        if self.drawn[self] is None:
            self.space.seed(as_seed(random_state))
            configuration = dict(self.space.sample_configuration())
            self.drawn.update(dict.fromkeys(self.drawn, configuration))
        configuration, self.drawn[self] = self.drawn[self], None
        return self.convert(configuration)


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
    drawn: dict[Any, Any] = {}
    return {
        f"{prefix}estimator": _Draw(whole, learner_of, drawn),
        f"{prefix}structure": _Draw(whole, partial(structure_of, hierarchy=hierarchy), drawn),
        **{prefix + name: [given] for name, given in steering.items() if given is not None},
    }
