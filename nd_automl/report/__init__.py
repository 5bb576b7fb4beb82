"""Text, pictures and pages about searches and models."""

from nd_automl.report.comparison import compare
from nd_automl.report.page import write_report
from nd_automl.report.plots import plot_comparison, plot_tree

__all__ = ["compare", "plot_comparison", "plot_tree", "write_report"]
