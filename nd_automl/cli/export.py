"""`nd-automl export`: a run's model as ONNX."""

from argparse import Namespace

from nd_automl.cli.output import say, show
from nd_automl.export import export_onnx
from nd_automl.export.inputs import inputs_of
from nd_automl.persistence import RunFolder, load
from nd_automl.tree.drawing import printable


def run(args: Namespace) -> None:
    if not args.out.lower().endswith(".onnx"):
        raise ValueError(f"--out must name an .onnx file, got {args.out}.")
    RunFolder(args.run).protect(args.out)
    export_onnx(model := load(args.run), args.out)
    by_meaning: dict[str, list[str]] = {}
    for own in inputs_of(getattr(model, "best_estimator_", model)).values():
        by_meaning.setdefault(own.meaning, []).append(own.name)
    for meaning, names in by_meaning.items():
        say(f"Inputs {printable(', '.join(names), 200)}: {meaning[0].lower()}{meaning[1:]}")
    show(args.out)
