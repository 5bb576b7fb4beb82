"""Notes and pictures for optuna-dashboard."""

import re
import tempfile
from itertools import zip_longest
from pathlib import Path

import optuna
from optuna.artifacts import FileSystemArtifactStore, upload_artifact
from optuna.trial import FrozenTrial, TrialState

from nd_automl.hierarchy import Hierarchy
from nd_automl.hierarchy.notes import notes_of
from nd_automl.model import Recipe
from nd_automl.studies.storage import excess
from nd_automl.tree import drawing

_MAX_LINES = 250


class DashboardCallback:
    """An Optuna callback that gives each completed trial a note with its tree, source and scores.

    With an `artifact_dir`, which the dashboard must be given too, each trial that improves on the
    best also gets a full-size picture.
    """

    def __init__(self, artifact_dir: str | Path | None = None) -> None:
        self.artifact_dir = artifact_dir

    def __call__(self, study: optuna.Study, trial: FrozenTrial) -> None:
        from optuna_dashboard import save_note  # it imports a web server

        attrs = trial.user_attrs
        if trial.state != TrialState.COMPLETE or "recipe" not in attrs:
            return
        recipe, labels = Recipe.from_json(attrs["recipe"]), attrs["recipe"]["classes"]
        nodes = zip_longest(
            recipe.assignment.items(), attrs.get("names", []), attrs.get("support", [])
        )
        notes = notes_of(
            {
                sum(s): {"learner": spec.family, "name": n, "support": p}
                for (s, spec), n, p in nodes
            },
            Hierarchy(labels),
        )
        lines = drawing.text(recipe.tree, labels, notes).splitlines()
        body = "\n".join([
            f"Source:      {attrs['source']}",
            f"Learners:    {attrs['learners']}",
            f"Fold scores: {', '.join(f'{score:.4f}' for score in attrs['fold_scores'])}",
            "",
            *lines[:_MAX_LINES],
            *["…"] * (len(lines) > _MAX_LINES),
        ])  # fmt: skip
        # Labels stay literal inside a fence that is longer than any run of backticks in them.
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", body))])
        note = f"{fence}\n{body}\n{fence}\n"
        if self.artifact_dir is not None and trial.number in [best.number for best in _best(study)]:
            artifact = self._upload(study, trial, drawing.svg(recipe.tree, labels, notes))
            note = f"![tree](/artifacts/{study._study_id}/{artifact})\n\n{note}"
        save_note(optuna.Trial(study, trial._trial_id), note)

    def _upload(self, study: optuna.Study, trial: FrozenTrial, picture: str) -> str:
        # A finished trial takes no artifact, so the picture belongs to the study.
        Path(str(self.artifact_dir)).mkdir(parents=True, exist_ok=True)
        store = FileSystemArtifactStore(str(self.artifact_dir))
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder) / f"trial-{trial.number}.svg"
            file.write_text(picture, encoding="utf-8")
            return upload_artifact(artifact_store=store, file_path=str(file), study_or_trial=study)


def _best(study: optuna.Study) -> list[FrozenTrial]:
    if study.directions[1:]:
        return study.best_trials
    done = study.get_trials(deepcopy=False, states=[TrialState.COMPLETE])
    return [] if all(map(excess, done)) else [study.best_trial]
