"""Dividing patients, so that a patient's rows stay together and each part has both classes."""

from collections.abc import Sequence

import numpy as np


def number_patients(ids: Sequence[str] | np.ndarray) -> np.ndarray:
    """Each row's patient, numbered from 0 in the order of their ids."""
    return np.unique(ids, return_inverse=True)[1]


def positive_patients(patients: np.ndarray, positive: np.ndarray) -> np.ndarray:
    """For each patient, whether any of their rows is positive."""
    return np.bincount(patients, positive) > 0


def draw_folds(
    patients: np.ndarray, positive: np.ndarray, folds: int, rng: np.random.Generator
) -> np.ndarray:
    """Each row's fold, from 0."""
    return _places(patients, positive, rng) % folds


def draw_test_rows(
    patients: np.ndarray, positive: np.ndarray, share: float, rng: np.random.Generator
) -> np.ndarray:
    """Whether each row is among the `share` of patients who are held out."""
    total = patients.max() + 1
    held = round(total * share)
    place = _places(patients, positive, rng)
    return ((place + 1) * held + total // 2) // total > (place * held + total // 2) // total


def _places(patients: np.ndarray, positive: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each row's place in a queue of patients: the negative in random order, then the positive."""
    classes = positive_patients(patients, positive)
    return np.lexsort((rng.random(len(classes)), classes)).argsort()[patients]
