"""`nd-automl compare`: every method side by side."""

from argparse import Namespace

from nd_automl.cli import checking
from nd_automl.cli.output import show
from nd_automl.report import compare, plot_comparison


def run(args: Namespace) -> None:
    table = (checked := checking.read(args)).table
    result = compare(
        table.X,
        table.y,
        args.learner,
        cv=args.cv,
        groups=table.groups,
        time_column=checked.time_column,
        column_kinds=checked.column_kinds,
        n_random_trees=args.random_trees,
        n_jobs=args.jobs,
        verbose=True,
        random_state=args.seed,
    )
    if args.json:
        show(result.to_json(orient="index"))
    else:
        show(result.rename_axis(None).to_string(float_format="{:.4f}".format, na_rep="-"))
    if args.plot:
        from matplotlib.figure import Figure

        figure = Figure(figsize=(8, 4.8), layout="constrained")
        plot_comparison(result, figure.subplots())
        figure.savefig(args.plot, dpi=130)
