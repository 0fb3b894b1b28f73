"""The tables of features under many contours."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from howsure.radiomics import spread
from howsure.radiomics.features import FEATURES
from howsure.radiomics.outlines import Outlines
from howsure.radiomics.scans import Measurement


def contour_tables(patients: Sequence[tuple[str, Outlines]]) -> dict[str, pd.DataFrame]:
    """`samples`, `intervals` and `repeatability`, from each patient's id and outlines."""
    samples, intervals, repeated = [], [], []
    for name, outlines in patients:
        every = [outlines.own, *outlines.others]
        values = as_rows(every)
        samples += [
            (name, number, *row, found if isinstance(found, str) else "")
            for number, (row, found) in enumerate(zip(values, every, strict=True))
        ]
        measured = values[1:][~np.isnan(values[1:, 0])]
        columns = zip(FEATURES, values[0], *spread.interval(measured), strict=True)
        intervals += [(name, *numbers, len(measured)) for numbers in columns]
        repeated += [measured] * (len(measured) > 1)
    icc = spread.repeatability(repeated) if len(repeated) > 1 else np.nan
    return {
        "samples": pd.DataFrame(samples, columns=["id", "contour", *FEATURES, "reason"]),
        "intervals": pd.DataFrame(
            intervals, columns=["id", "feature", "value", "low", "median", "high", "contours"]
        ),
        "repeatability": pd.DataFrame({"feature": FEATURES, "icc": icc, "patients": len(repeated)}),
    }


def as_rows(found: Sequence[Measurement], names: Sequence[str] = FEATURES) -> np.ndarray:
    """Contours × features. A contour that could not be measured is NaN."""
    rows = [[np.nan if isinstance(one, str) else one[name] for name in names] for one in found]
    return np.array(rows, float).reshape(len(found), len(names))
