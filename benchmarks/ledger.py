"""Results as JSON lines, so that a benchmark stopped at any moment goes on where it was."""

import argparse
import json
from collections.abc import Callable
from pathlib import Path

import pandas as pd

RESULTS = Path(__file__).parent / "results"


def parser(description: str) -> argparse.ArgumentParser:
    """The options that every benchmark takes."""
    options = argparse.ArgumentParser(description=description)
    options.add_argument("--data", type=Path, help="folder of datasets (default: fetch OpenML)")
    options.add_argument("--datasets", nargs="+", help="run only these")
    options.add_argument("--results", type=Path, default=RESULTS, help="folder of results")
    return options


class Ledger:
    def __init__(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
        self.path = path

    def rows(self) -> list[dict]:
        return [json.loads(line) for line in self.path.read_text().splitlines()]

    def frame(self) -> pd.DataFrame:
        return pd.DataFrame(self.rows())

    def once(self, measure: Callable[[], dict], **cell: object) -> None:
        """Measure and record a cell, unless it is recorded already."""
        if any(cell.items() <= row.items() for row in self.rows()):
            return
        line = json.dumps(cell | measure())
        with self.path.open("a") as file:
            file.write(line + "\n")
        print(line[:200], flush=True)
