"""`nd-automl report`: one HTML file about a run."""

from argparse import Namespace

from nd_automl.cli.output import show
from nd_automl.report import write_report


def run(args: Namespace) -> None:
    if args.out and not args.out.lower().endswith((".html", ".htm")):
        raise ValueError(f"--out must name an .html file, got {args.out}.")
    show(str(write_report(args.run, path=args.out)))
