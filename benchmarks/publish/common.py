"""Results and the papers' figures in, Markdown out."""

from pathlib import Path

import pandas as pd

from benchmarks import ledger

DOCS = Path(__file__).parents[2] / "docs"


def results(name: str) -> pd.DataFrame:
    return ledger.Ledger(ledger.RESULTS / f"{name}.jsonl").frame()


def paper(name: str) -> pd.DataFrame:
    return pd.read_csv(Path(__file__).parents[1] / "papers" / f"{name}.csv", comment="#")


def markdown(table: pd.DataFrame, digits: int = 3) -> str:
    def cell(value: object) -> str:
        return (
            "–"
            if pd.isna(value)
            else f"{value:.{digits}f}"
            if isinstance(value, float)
            else str(value)
        )

    rows = [[table.index.name or "", *table.columns], ["---"] * (table.shape[1] + 1)]
    rows += [list(row) for row in table.astype(object).itertuples()]
    return "\n".join("| " + " | ".join(map(cell, row)) + " |" for row in rows)
