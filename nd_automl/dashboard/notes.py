"""Markdown in which users' text stays text, and notes in which users' own words stay."""

import re
from collections.abc import Iterable

import optuna
from optuna.trial import FrozenTrial

from nd_automl.tree.drawing import printable

_END = "[//]: # (nd-automl rewrites what is above this line. Write below it.)"


def fenced(lines: Iterable[str]) -> str:
    body = "\n".join(lines)
    fence = _backticks(body, 3)
    return f"{fence}\n{body}\n{fence}"


def literal(text: str) -> str:
    ticks = _backticks(text := printable(text), 1)
    return f"{ticks} {text} {ticks}"


def _backticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def link(
    text: str, study: optuna.Study, trial: FrozenTrial | None = None, page: str = "note"
) -> str:
    page = page if trial is None else f"trials?numbers={trial.number}"
    return f"[{text}](/dashboard/studies/{study._study_id}/{page})"


def read(study: optuna.Study, trial: FrozenTrial | None = None) -> str:
    from optuna_dashboard import get_note  # it imports a web server

    return get_note(study if trial is None else optuna.Trial(study, trial._trial_id))


def save(study: optuna.Study, trial: FrozenTrial | None, note: str) -> None:
    from optuna_dashboard import save_note

    save_note(study if trial is None else optuna.Trial(study, trial._trial_id), note)


def write(study: optuna.Study, trial: FrozenTrial | None, paragraphs: Iterable[str]) -> None:
    """In place of what was ours."""
    before = read(study, trial)
    theirs = before.partition(_END)[2] if _END in before else before and f"\n\n{before}"
    if (note := "\n\n".join([*filter(None, paragraphs), _END]) + theirs) != before:
        save(study, trial, note)


def is_ours(note: str) -> bool:
    return not note or _END in note
