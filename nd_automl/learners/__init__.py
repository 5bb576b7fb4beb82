"""From a learner's name and settings to a fitted node.

`catalogue` declares the learners, `solvers` does their arithmetic, and `views` turns a table into
what they take. `fitting` brings the three together.
"""

from nd_automl.learners.catalogue import register_learner
from nd_automl.learners.specs import Blend, Learner, NodeSpec, Pool
from nd_automl.learners.training import Rows, Training

__all__ = ["Blend", "Learner", "NodeSpec", "Pool", "Rows", "Training", "register_learner"]
