"""The folder that `nd-automl fit` writes."""

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from nd_automl.atomic import PARTIAL, write_whole
from nd_automl.persistence.model_file import FORMAT, MODEL, RECIPE, read_recipe, save
from nd_automl.studies.passwords import hide_password

_MARKER, _LOCK = "run.json", "run.lock"


class RunFolder:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self.journal = self.path / "study.journal"
        self.artifacts = self.path / "artifacts"
        self.model = self.path / MODEL
        self.report = self.path / "report.html"

    @contextlib.contextmanager
    def writing(self, storage: str | None, study_name: str) -> Iterator[None]:
        """Hold the folder for one command. It must be new, empty, or a run."""
        if (self.path / _MARKER).exists():
            self.settings()
        elif self.path.exists():
            if not self.path.is_dir():
                raise ValueError(f"{self.path} is a file. Choose another --out.")
            if any(f.name != _LOCK and f.suffix != PARTIAL for f in self.path.iterdir()):
                raise ValueError(f"{self.path} holds other files. Choose another --out.")
        self.path.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.path / _LOCK)
        try:
            lock.acquire(timeout=0)
        except Timeout:
            raise ValueError(f"Another command is using {self.path}.") from None
        try:
            settings = {"format": FORMAT, "storage": hide_password(storage), "study": study_name}
            before = self.settings() if (self.path / _MARKER).exists() else None
            if before is None or before["storage"] != settings["storage"]:
                # Until a trial has left its picture, a mistyped --storage can be corrected.
                if before is not None and (self.artifacts.exists() or self.model.exists()):
                    where = before["storage"] or "itself"
                    raise ValueError(f"{self.path} keeps its study in {where}.")
                write_whole(self.path / _MARKER, json.dumps(settings).encode())
            for draft in self.path.glob(f".*{PARTIAL}"):
                draft.unlink()
            yield
        finally:
            lock.release()

    def protect(self, output: str | Path | None, *inputs: str) -> None:
        """Refuse an output file that is part of the run, or one of a command's inputs."""
        own = [self.path, self.model, self.journal, self.path / _MARKER, self.path / RECIPE]
        for file in (*own, *map(Path, inputs)):
            if output and Path(output).exists() and file.exists() and file.samefile(output):
                raise ValueError(f"Writing to {output} would overwrite the run or its input.")

    def settings(self) -> dict[str, Any]:
        try:
            settings = json.loads((self.path / _MARKER).read_bytes())
            written, _, _ = int(settings["format"]), settings["storage"], settings["study"]
        except (OSError, ValueError, KeyError, TypeError):
            raise ValueError(
                f"{self.path} is not a run folder: it has no valid {_MARKER}."
            ) from None
        if written > FORMAT:
            raise ValueError(f"{self.path} has format {written}, and this release reads {FORMAT}.")
        return settings

    def follow_renaming(self, old: str, new: str) -> None:
        """So that `fit` resumes the study under its new name."""
        if (settings := self.settings())["study"] == old:
            write_whole(self.path / _MARKER, json.dumps(settings | {"study": new}).encode())

    def first_format(self) -> int:
        """The format in which the run began, or will begin."""
        return int(self.settings()["format"]) if (self.path / _MARKER).exists() else FORMAT

    def store(self, model: Any, schema: dict[str, Any], findings: dict[str, Any]) -> None:
        """One write holds the model, its schema and its findings, so they always agree."""
        save(model, self.model, extras={"schema": schema, "findings": findings})
        recipe = {key: value for key, value in read_recipe(self.model).items() if key != "findings"}
        write_whole(self.path / RECIPE, json.dumps(recipe, indent=1, ensure_ascii=False).encode())
        self.report.unlink(missing_ok=True)  # it described the model before
