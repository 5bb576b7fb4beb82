"""`nd-automl fit` as users run it: its time, its storage's share, and its test scores."""

import contextlib
import io
import json
import tempfile
import time
from functools import partial
from pathlib import Path
from unittest import mock

from benchmarks import datasets, ledger
from nd_automl.cli import main
from nd_automl.studies.mirror import MirroredStudy

SECONDS = {"pendigits": 60, "soybean": 20, "abalone": 20, "letter": 20}


def measure(name: str, folder: Path | None) -> dict:
    source = folder / f"{name}.csv.gz" if folder else f"openml:{datasets.OPENML_IDS[name]}"
    out, storing = io.StringIO(), []

    def timed(method: str) -> contextlib.AbstractContextManager:
        real = getattr(MirroredStudy, method)

        def call(*args: object) -> None:
            start = time.perf_counter()
            real(*args)
            storing.append(time.perf_counter() - start)

        return mock.patch.object(MirroredStudy, method, call)

    with (
        tempfile.TemporaryDirectory() as run,
        contextlib.redirect_stdout(out),
        timed("show"),
        timed("tell"),
        timed("add"),
    ):
        start = time.perf_counter()
        main(["fit", str(source), "--time", str(SECONDS[name]), "--out", run, "--json"])
        seconds = time.perf_counter() - start
    found = json.loads(out.getvalue())
    return {key: found[key] for key in ("classes", "trials", "test", "flat", "groups")} | {
        "budget": SECONDS[name],
        "seconds": round(seconds, 1),
        "storing_share": round(sum(storing) / seconds, 4),
    }


if __name__ == "__main__":
    args = ledger.parser(__doc__).parse_args()
    for name in args.datasets or SECONDS:
        ledger.Ledger(args.results / "runs.jsonl").once(
            partial(measure, name, args.data), dataset=name
        )
