"""Who judges whom, so that no subject's own label helps to judge it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

_FOLDS = 50


@dataclass(frozen=True)
class Roles:
    """Each array has an entry for each subject."""

    validation: np.ndarray
    labelled: np.ndarray
    patients: np.ndarray

    @classmethod
    def of(cls, rows: Sequence[tuple[bool, bool, str]]) -> "Roles":
        return cls(*map(np.array, zip(*rows, strict=True)))

    @property
    def teachers(self) -> np.ndarray:
        """Those whose labels are learnt from."""
        return self.validation if self.validation.any() else self.labelled

    @property
    def basis(self) -> str:
        return "validation" if self.validation.any() else "labelled test"

    def folds(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Pairs of masks: the subjects to learn from, and the test subjects that they serve.

        Validation subjects serve all. Where there are none, the labelled test subjects are
        cross-validated, one patient's visits together, and all of them serve the unlabelled.
        """
        if self.validation.any():
            yield self.validation, ~self.validation
            return
        known = np.isin(self.patients, self.patients[self.labelled])
        if not known.all():
            yield self.labelled, ~known
        fold = np.unique(self.patients, return_inverse=True)[1] % _FOLDS
        for number in np.unique(fold[known]):
            yield self.labelled & (fold != number), known & (fold == number)
