"""An expected Dice, a volume's interval and a light for each test subject and region."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from howsure import evidence
from howsure.segmentation.analysis import holdout, quality
from howsure.segmentation.figures.words import subjects
from howsure.segmentation.summaries import Summaries
from howsure.tables import write_table


def review(
    judged: Summaries,
    roles: holdout.Roles,
    regions: Sequence[str],
    trust: Mapping[str, float],
    outputs: Mapping[str, str],
) -> None:
    """Subjects are ranked for review by their worst region: the first needs a look most.

    `trust` is that part of the config, and `unseen`: whether the subjects can count as evidence.
    """
    names = ("agreement", "sample_dice", "dice", "volume", "volume_range", "true_volume")
    arrays = {name: judged[name] for name in names}
    arrays["dice"] = arrays["dice"][..., 0]
    tables, rates = [], []
    for index, region in enumerate(regions):
        found = {name: values[:, index] for name, values in arrays.items()}
        for teachers, served in roles.folds():
            calibration_mask = teachers & bool(trust["unseen"])
            table = _assess(found, calibration_mask, served, roles.patients, trust)
            tables.append(table.assign(subject=np.array(judged.subjects)[served], region=region))
        if trust["unseen"] and roles.teachers.any():
            errors = _calibrate(found, roles.teachers, roles.patients, trust)[1].errors
            rates += [
                (region, c, roles.basis, e.count, e.events, e.share, *e.interval)
                for c, e in errors.items()
            ]

    table = pd.concat(tables, ignore_index=True)
    table["worst"] = table.groupby("subject")["expected_dice"].transform("min")
    table = table.sort_values(["worst", "subject"], kind="stable")
    table["review_rank"] = pd.factorize(table["subject"])[0] + 1
    first = ["subject", "region", "expected_dice", "light", "review_rank"]
    write_table(
        outputs["subjects"], table[first + [c for c in table if c not in [*first, "worst"]]]
    )
    columns = [
        "region",
        "light",
        "measured_on",
        "subjects",
        "failures",
        "share",
        "share_low",
        "share_high",
    ]
    write_table(outputs["lights"], pd.DataFrame(rates, columns=columns))


def _calibrate(
    found: Mapping[str, np.ndarray],
    teachers: np.ndarray,
    patients: np.ndarray,
    trust: Mapping[str, float],
) -> tuple[float, evidence.Evidence]:
    agreement, dice = found["agreement"][teachers], found["dice"][teachers]
    power = quality.fit_power(agreement, dice, patients[teachers])
    return power, evidence.calibrate(
        agreement,
        dice < trust["good_dice"],
        red=(found["volume"][teachers] == 0) | (agreement**power < trust["good_dice"]),
        cases=patients[teachers],
        max_error=trust["max_error"],
        confidence=trust["confidence"],
    )


def _assess(
    found: Mapping[str, np.ndarray],
    teachers: np.ndarray,
    served: np.ndarray,
    patients: np.ndarray,
    trust: Mapping[str, float],
) -> pd.DataFrame:
    power, earned = _calibrate(found, teachers, patients, trust)
    agreement, good = found["agreement"][served], trust["good_dice"]
    is_empty = found["volume"] == 0
    light = evidence.colours(agreement, is_empty[served] | (agreement**power < good), earned.cutoff)
    widening = quality.Widening.fit(
        found["volume_range"][teachers], found["true_volume"][teachers], patients[teachers]
    )
    low, high = widening(found["volume_range"][served]).T
    patient_count = len(set(patients[teachers]))
    count = subjects(patient_count, "held-out labelled")
    amber = "the samples agree less than green requires"
    if not trust["unseen"]:
        amber = "green needs a `split` column that says which subjects the network has not seen"
    elif earned.cutoff is None:
        amber = f"no green was earned on {count}"
    reasons = {
        evidence.RED: f"the expected Dice is below {good:g}",
        evidence.AMBER: amber,
        evidence.GREEN: f"among {count}, those that agreed as well seldom fell below Dice {good:g}",
    }
    missed = found["true_volume"][teachers & is_empty] > 0
    empty_reason = "nothing was predicted; " + (
        f"that was wrong in {missed.sum()} of {len(missed)} held-out subjects with an empty mask"
        if len(missed)
        else "no held-out subject shows how often that is wrong"
    )
    is_calibrated = patient_count >= quality.MIN_CALIBRATION_SUBJECTS
    return pd.DataFrame(
        {
            # An empty mask has a Dice of 0 or 1, so a power fitted to other masks does not apply.
            "expected_dice": np.where(is_empty[served], agreement, agreement**power),
            "light": light,
            "reason": np.where(is_empty[served], empty_reason, [reasons[c] for c in light]),
            "agreement": agreement,
            "sample_dice": found["sample_dice"][served],
            "calibrated_on": patient_count if is_calibrated else 0,
            "volume_ml": found["volume"][served],
            "volume_low": low,
            "volume_high": high,
            "volume_interval": "conformal" if widening.margin is not None else "samples only",
            "dice": found["dice"][served],
            "true_volume_ml": found["true_volume"][served],
        }
    )
