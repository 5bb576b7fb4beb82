"""What optuna-dashboard shows of our studies: notes, pictures and figures; and a run's server."""

from nd_automl.dashboard.callback import DashboardCallback

__all__ = ["DashboardCallback"]
