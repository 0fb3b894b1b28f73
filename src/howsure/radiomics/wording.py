"""What a light means, in words for a clinician."""

import numpy as np

from howsure.evidence import AMBER, GREEN, RED, Rate
from howsure.radiomics.model import TOSS_UP, Assessment, Model
from howsure.radiomics.spread import Spread

RISKS = "low risk", "high risk"

ADVICE = {
    GREEN: "The prediction can be given weight, beside the images and the clinical picture. "
    "It can still be wrong.",
    AMBER: "Use caution. Treat the prediction as one sign among others, and consider a second "
    "opinion before acting on it.",
    RED: "Do not rely on the prediction. Decide as you would without it: a second opinion, "
    "further tests or follow-up may help.",
}

_CAUSES = (
    "The model has not shown that it does better than chance.",
    "This patient is unlike the training patients, in an empty part of the feature space.",
    "The most similar training patients disagree with the model.",
    f"The model gives its own prediction less than a {TOSS_UP:.0%} chance of being right.",
    "A feature is missing, and the training patients' median stood in for it.",
    "This model has earned no green.",
    "This model has earned no green for predictions of this class.",
    "The model is not sure enough for green.",
    "The model is sure enough, the most similar training patients agree, and cross-validation "
    "has bounded the error of such predictions.",
)


def reasons(model: Model, result: Assessment) -> np.ndarray:
    """For each row, every cause of its light."""
    amber, cutoffs = result.light == AMBER, model.get_green_cutoffs(result.called)
    holds = np.broadcast_arrays(
        not model.beats_chance,
        result.empty_space,
        result.called != result.final,
        result.sureness < TOSS_UP,
        result.imputed,
        not model.has_green,
        model.has_green & np.isinf(cutoffs),
        amber & np.isfinite(cutoffs) & (result.sureness < cutoffs),
        result.light == GREEN,
    )
    bits = 1 << np.arange(len(_CAUSES))
    kinds, kind = np.unique(bits @ np.array(holds), return_inverse=True)
    causes = kinds[:, None] & bits > 0
    return np.array([" ".join(np.array(_CAUSES)[row]) for row in causes], object)[kind]


def contour_cause(spread: Spread | None) -> str:
    if spread is None:
        return "Other contours were not tried, for want of an image and a mask."
    if spread.flips.any():
        return "The class depends on the contour."
    return "Some other contours leave nothing to measure." if spread.lost.any() else ""


def verdict(model: Model) -> str:
    """Whether the model has earned a green light, and why."""
    auc = model.auc
    if not model.beats_chance:
        return (
            "This model has earned no green, and every light is red: in cross-validation it did "
            f"not clearly beat chance (AUC {auc.value:.2f}, 95% interval {auc.low:.2f} to "
            f"{auc.high:.2f}, where chance is 0.50)."
        )
    bound = (
        f"at most {model.options.max_error:.0%}, and below that of naming the class for everyone, "
        f"with {model.options.confidence:.0%} confidence"
    )
    if not model.has_green:
        return (
            "This model has earned no green: cross-validation gave no firm evidence of any group "
            f"of patients whose error is {bound}."
        )
    rules = " ".join(
        f"A prediction of {risk} is never green."
        if cutoff is None
        else f"A prediction of {risk} is green only if the model is at least {cutoff:.0%} sure."
        for risk, cutoff in zip(RISKS, model.green_cutoffs, strict=True)
    )
    if model.is_legacy_light:
        return f"{rules} An earlier release's rule, which was too lenient, set this: fit it again."
    return f"{rules} In cross-validation, each class's green error was {bound}."


def error_text(rate: Rate) -> str:
    """Such as "9% of 44 (3% to 22%)"."""
    if not rate.count:
        return "no patients"
    low, high = rate.interval
    return f"{rate.share:.0%} of {max(rate.count, 1):,.0f} ({low:.0%} to {high:.0%})"
