"""A table gives a fitted traffic light."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from howsure.api.options import checked
from howsure.files import StrPath
from howsure.radiomics import study, wording
from howsure.radiomics.assess import assess_table
from howsure.radiomics.plan import plan
from howsure.radiomics.saved import SavedModel, read_model
from howsure.radiomics.scans import extraction_of
from howsure.tables.cells import fold

type Table = pd.DataFrame | StrPath


@dataclass(frozen=True, eq=False)
class Light:
    """A risk model, its training patients' distances, and the evidence for its colours."""

    saved: SavedModel = field(repr=False)
    notes: list[str] = field(default_factory=list)
    """What to know about the table that it was fitted on, such as rows that were left out."""

    @property
    def features(self) -> list[str]:
        return self.saved.features

    @property
    def verdict(self) -> str:
        """How far the light can be trusted, in a sentence or two."""
        return wording.verdict(self.saved.model)

    def assess(self, patients: Table) -> pd.DataFrame:
        """The rows of predictions.tsv for new patients."""
        with _as_file(patients) as path:
            return assess_table(self.saved, path)

    def save(self, path: StrPath) -> None:
        """Write a model.json, which `howsure assess` and `load_light` read."""
        self.saved.write(path)


def fit_light(table: Table, *, seed: int = 0, **options: Any) -> Light:
    """Fit on the table's training patients. `options` are the config's keys under `radiomics`."""
    with _as_file(table) as path:
        planned = plan(checked(seed=seed, radiomics={**options, "data": path}), digests=False)
        planned.require_model()
        cohort = study.cohort_of(
            planned.settings, lambda scan: scan.measure(extraction_of([planned.record]))
        )
        return Light(study.fit(cohort)[0], planned.notes)


def load_light(path: StrPath) -> Light:
    """Read a model.json."""
    return Light(read_model(path))


@contextmanager
def _as_file(table: Table) -> Iterator[Path]:
    """A frame goes through the same reader and checks as a user's file."""
    if not isinstance(table, pd.DataFrame):
        yield Path(table)
        return
    frame = table.reset_index(drop=table.index.name is None)
    for column in (name for name in frame if fold(str(name)) in ("image", "mask")):
        frame[column] = frame[column].map(lambda p: Path(p).absolute(), na_action="ignore")
    with TemporaryDirectory() as folder:
        frame.to_csv(path := Path(folder, "DataFrame.csv"), index=False)
        yield path
