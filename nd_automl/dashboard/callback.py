"""The Optuna callback that keeps a study's notes, pictures and figures up to date."""

import re
import tempfile
import time
from pathlib import Path

import optuna
from optuna.artifacts import FileSystemArtifactStore, upload_artifact
from optuna.trial import FrozenTrial

from nd_automl.dashboard import figures, nodes, notes, trials
from nd_automl.dashboard.completed import copy_for_contour
from nd_automl.report import history, sentences, tree_map
from nd_automl.studies import identity
from nd_automl.studies.attributes import unpacked
from nd_automl.studies.sitting import comparable, first_comparable, has_sittings
from nd_automl.studies.storage import excess, name_metrics

_PICTURE = re.compile(r"!\[tree\]\(\S+\)")
_SUMMING_SHARE = 0.01  # of the time
_HARDEST = 8


class DashboardCallback:
    """An Optuna callback for optuna-dashboard.

    Each trial gets a note with its tree and what sets it apart from the best. The study gets a
    summary, a map of its trees, and a chart of what mattered. With an `artifact_dir`, which the
    dashboard must be given too, each trial that improves on the best also gets a picture.
    """

    def __init__(self, artifact_dir: str | Path | None = None) -> None:
        self.artifact_dir = artifact_dir
        self._next_summary = 0.0

    def __call__(self, study: optuna.Study, trial: FrozenTrial) -> None:
        if identity.KEY not in study.user_attrs or not (trial := unpacked(trial)).params:
            return
        best = _best(study)
        is_best = best is not None and best.number == trial.number
        picture = self._picture(study, trial) if is_best else ""
        notes.write(
            study, trial, [picture, *trials.paragraphs(study, trial, None if is_best else best)]
        )
        is_due = (start := time.time()) >= self._next_summary
        if not (is_due or has_sittings(study)):
            # No `after_search` follows in a user's own study, so any trial may be the last.
            is_due = is_best or copy_for_contour(study, comparable(study)) not in notes.read(study)
        if best is not None and is_due:
            self._sum_up(study, best)
            self._next_summary = start + (time.time() - start) / _SUMMING_SHARE

    def after_search(self, study: optuna.Study, number: int) -> None:
        """`AutoNDClassifier` calls this with the trial that it refitted."""
        best = unpacked(study.get_trials(deepcopy=False)[number])
        for trial in map(unpacked, comparable(study)):
            if notes.is_ours(before := notes.read(study, trial)):
                picture = found[0] if (found := _PICTURE.match(before)) else ""
                if trial.number == number and not picture:
                    picture = self._picture(study, trial)
                notes.write(study, trial, [picture, *trials.paragraphs(study, trial, best)])
        self._sum_up(study, best)
        by_tag = {node.tag: node for node in nodes.of_trial(best)}
        for tag, own, is_current in nodes.studies_of(study):
            nodes.describe(own, by_tag.get(tag) if is_current else None, study, best)

    def _sum_up(self, study: optuna.Study, best: FrozenTrial) -> None:
        from optuna_dashboard import save_plotly_graph_object

        metrics = study.user_attrs[identity.KEY]["metric"].split(", ", len(study.directions) - 1)
        if study.metric_names is None:
            name_metrics(study, metrics)
        stored = comparable(study)
        done = [*map(unpacked, stored)]
        found, mattered = tree_map.of(done), history.what_mattered(done)
        hardest = [node for node in nodes.of_trial(best)[:_HARDEST] if node.share >= 0.005]
        made = {
            "trees": figures.tree_map(found, metrics[0]),
            "mattered": figures.what_mattered(mattered, metrics[0]),
        }
        if hardest:
            made["nodes"] = figures.hardest_nodes({node.name: node.share for node in hardest})
        for name, figure in made.items():
            save_plotly_graph_object(study, figure, graph_object_id=name)

        attrs, picture = best.user_attrs, _PICTURE.match(notes.read(study, best))
        studies = {tag: own for tag, own, is_current in nodes.studies_of(study) if is_current}
        links = [
            f"1. {notes.literal(node.name)} holds {node.share:.0%} of the loss. "
            + (notes.link("Its study", studies[node.tag]) if node.tag in studies else "")
            for node in hardest
        ]
        notes.write(study, None, [
            f"## The best model is {notes.link(f'trial {best.number}', study, best)}",
            f"Its {notes.literal(metrics[0])} is **{best.values[0]:.4f}**, with "
            f"{notes.literal(attrs.get('settings') or attrs['learners'])}. The rows of that score "
            "chose the model, so it is optimistic.",
            f"Trials before {since} were scored on fewer rows, and do not compete."
            if (since := first_comparable(study)) else "",
            "### The hardest nodes" * bool(links), "\n".join(links),
            "A node gets a study only where binary learners are worth tuning, and time is left."
            * any(node.tag not in studies for node in hardest),
            "### What mattered", f"{sentences.mattered(mattered)} {sentences.agreement(found)}",
            copy_for_contour(study, stored),
            "### Its tree", picture[0] if picture else notes.fenced(trials.tree_lines(attrs)),
        ])  # fmt: skip

    def _picture(self, study: optuna.Study, trial: FrozenTrial) -> str:
        if self.artifact_dir is None:
            return ""
        # A finished trial takes no artifact, so the picture belongs to the study.
        Path(self.artifact_dir).mkdir(parents=True, exist_ok=True)
        store = FileSystemArtifactStore(self.artifact_dir)
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder) / f"trial-{trial.number}.svg"
            file.write_text(trials.picture(trial.user_attrs), encoding="utf-8")
            own = upload_artifact(artifact_store=store, file_path=str(file), study_or_trial=study)
        return f"![tree](/artifacts/{study._study_id}/{own})"


def _best(study: optuna.Study) -> FrozenTrial | None:
    """By the first metric."""
    sign = -1 if study.directions[0].name == "MAXIMIZE" else 1
    allowed = (trial for trial in comparable(study) if not excess(trial))
    best = min(allowed, key=lambda trial: sign * trial.values[0], default=None)
    return best and unpacked(best)
