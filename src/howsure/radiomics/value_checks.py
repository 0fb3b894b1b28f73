"""Feature values that are not what they seem: codes for missing, copies, and leaked outcomes."""

import numpy as np

from howsure.radiomics import metrics

_MISSING_CODES = [sign * (10**digits - 1) for sign in (-1, 1) for digits in range(2, 7)]
_MIN_DIGITS = 9  # in a row; two patients can share fewer by chance
_MIN_DISTINCT_FRACTION = 0.95  # of a continuous column's values
_MAX_PLAUSIBLE_AUC, _MIN_CLASS_SIZE = 0.98, 10


def find_missing_code(column: np.ndarray) -> int | None:
    """A number such as -999 that lies beyond the others' middle 90% by more than its width."""
    is_code = np.isin(column, _MISSING_CODES)
    others = column[~is_code & ~np.isnan(column)]
    for code in np.unique(column[is_code]) if others.size else ():
        low, high = np.percentile(others, [5, 95])
        is_extreme = not others.min() < code < others.max()
        if is_extreme and max(low - code, code - high) > high - low:
            return int(code)
    return None


def is_perfect_score(column: np.ndarray, positive: np.ndarray) -> bool:
    """Whether a column from 0 to 1 separates the classes as a model's in-sample scores do."""
    scores, positive = column[~np.isnan(column)], positive[~np.isnan(column)]
    if min(positive.sum(), (~positive).sum()) < _MIN_CLASS_SIZE:
        return False
    if scores.min() < 0 or scores.max() > 1:
        return False
    auc = metrics.auc(scores, positive, np.ones(len(scores))).value
    return max(auc, 1 - auc) > _MAX_PLAUSIBLE_AUC


def find_copied_rows(values: np.ndarray, originals: np.ndarray) -> np.ndarray:
    """For each row of `values`, the index of the first equal row of `originals`, or -1.

    Rows that could be equal by chance equal no other: those with few digits, such as an age and a
    stage, and those of a table without a continuous column, such as standardised whole numbers.
    Values are compared in float32, since a spreadsheet drops the last digits.
    """
    indices = {key: index for index, key in reversed(list(enumerate(_list_keys(originals))))}
    # A lone column's distinct rows always have distinct values, so there all rows count.
    distinct_rows = originals[list(indices.values())] if originals.shape[1] > 1 else originals
    if not any(map(_is_continuous, distinct_rows.T)):
        return np.full(len(values), -1)
    matches = np.array([indices.get(key, -1) for key in _list_keys(values)], int)
    for row in np.flatnonzero(matches >= 0):
        if not _has_enough_digits(values[row]):
            matches[row] = -1
    return matches


def find_training_rows(values: np.ndarray, training_values: np.ndarray) -> np.ndarray:
    """The indices of the rows of `values` that are training patients', by their features.

    Where training patients share their values with each other, as tiny lesions can, equal values
    identify nobody.
    """
    if len(set(_list_keys(training_values))) < len(training_values):
        return np.arange(0)
    return np.flatnonzero(find_copied_rows(values, training_values) >= 0)


def merge_copied_patients(patients: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Renumber each row's patient from 0, so that patients who share a row of values are one."""
    # Imported here, since `howsure assess` starts with this module and never merges.
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    originals = find_copied_rows(values, values)
    has_original = originals >= 0
    edges = patients[has_original], patients[originals[has_original]]
    graph = coo_array((np.ones(has_original.sum()), edges), shape=(patients.max() + 1,) * 2)
    return connected_components(graph, directed=False)[1][patients]


def _list_keys(values: np.ndarray) -> list[bytes]:
    with np.errstate(over="ignore"):
        return [row.tobytes() for row in values.astype(np.float32)]


def _is_continuous(column: np.ndarray) -> bool:
    return len(np.unique(column)) >= _MIN_DISTINCT_FRACTION * len(column)


def _has_enough_digits(row: np.ndarray) -> bool:
    digit_count = 0
    for value in row[~np.isnan(row)]:
        digits = f"{abs(value):.6e}"[:8].replace(".", "").rstrip("0")
        digit_count += len(digits) if len(digits) > 2 else 0  # ratings and ages do not count
        if digit_count >= _MIN_DIGITS:
            return True
    return False
