"""model.json: a fitted model with the names around it, as plain JSON that runs no code."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from howsure.errors import InputError
from howsure.evidence import COLOURS, Rate
from howsure.files import StrPath, read_json, write_json
from howsure.radiomics.metrics import Estimate
from howsure.radiomics.model import Model, Options
from howsure.radiomics.perturbation import Perturbation
from howsure.radiomics.risk import RiskModel

FORMAT = "howsure radiomics model"
FORMAT_VERSION = 2
_NOTICE = (
    "For research use only. This file holds the training patients' feature values and outcomes, "
    "so share it as you would share those."
)
_CLASSES = ("negative", "positive")
_PER_FEATURE = ("median", "mean", "sd", "coefficients")


@dataclass(frozen=True)
class SavedModel:
    model: Model
    features: list[str]
    classes: list[str]  # negative, then positive
    id_column: str
    outcome_column: str
    extraction: list[str]  # how the features were made, where that is known
    contour: str | None
    synthetic: bool
    training_ids: list[str] | None
    modality: str | None = None
    perturbation: Perturbation | None = None  # of each new patient's mask
    missing_values: tuple[float, ...] = ()  # numbers that stand for a missing value

    def write(self, path: StrPath) -> None:
        model, risk = self.model, self.model.risk
        cutoffs = dict(zip(_CLASSES, model.green_cutoffs, strict=True))
        content = {
            "format": FORMAT,
            "format_version": FORMAT_VERSION,
            "notice": _NOTICE,
            "synthetic": self.synthetic,
            "features": self.features,
            "extraction": self.extraction,
            "contour": self.contour,
            "missing_values": self.missing_values,
            "id_column": self.id_column,
            "outcome_column": self.outcome_column,
            "classes": dict(zip(_CLASSES, self.classes, strict=True)),
            "options": asdict(model.options),
            "risk": {key: np.asarray(value).tolist() for key, value in asdict(risk).items()},
            "distance_weights": model.weights.tolist(),
            "light": {
                "auc": model.auc._asdict(),
                "green_from": cutoffs if model.has_green else None,
                "legacy": model.is_legacy_light,
                "errors": {c: _rate(rate) for c, rate in model.errors.items()},
            },
            "training": {
                "ids": self.training_ids,
                "positive": model.positive.tolist(),
                "values": np.where(np.isnan(model.values), None, model.values).T.tolist(),  # type: ignore[call-overload]
                "distances": model.spacing.T.tolist(),
            },
        }
        if self.modality:
            content["modality"] = self.modality
        if self.perturbation:
            content["perturbation"] = self.perturbation._asdict()
        write_json(path, content)


def read_model(path: StrPath) -> SavedModel:
    try:
        content = read_json(path)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except ValueError:
        content = None
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise InputError(f"{path}: is not a whole model.json, as the `radiomics` target writes")
    if content.get("format_version") not in (1, FORMAT_VERSION):
        raise InputError(
            f"{path}: has format version {content.get('format_version')!r}, but this release "
            f"reads versions up to {FORMAT_VERSION}. Update howsure"
        )
    try:
        return _parse(_migrate_version_1(content) if content["format_version"] == 1 else content)
    except (KeyError, TypeError, ValueError, IndexError) as error:
        raise InputError(f"{path}: is damaged ({type(error).__name__}: {error})") from None


def _migrate_version_1(content: dict[str, Any]) -> dict[str, Any]:
    """Version 1 has one green cut-off for both predicted classes, and no `missing_values`."""
    cutoffs = dict.fromkeys(_CLASSES, content["light"]["green_from"])
    light = content["light"] | {"green_from": cutoffs, "legacy": True}
    return content | {"light": light, "missing_values": []}


def _rate(rate: Rate) -> dict[str, Any]:
    measured = {"error": rate.share, "interval": rate.interval} if rate.count else {}
    return {"wrong": rate.events, "patients": rate.count, **measured}


def _parse(content: dict[str, Any]) -> SavedModel:
    features = [str(name) for name in content["features"]]
    risk, light, training = content["risk"], content["light"], content["training"]
    width, height = len(features), len(training["positive"])
    options = {k: tuple(v) if isinstance(v, list) else v for k, v in content["options"].items()}
    errors, green_from = light["errors"], light["green_from"] or dict.fromkeys(_CLASSES)
    cutoffs = [green_from[name] for name in _CLASSES]
    model = Model(
        options=Options(**options),  # type: ignore[arg-type]
        columns=np.arange(width),
        risk=RiskModel(
            **{key: _array(risk[key], width) for key in _PER_FEATURE},
            intercept=float(risk["intercept"]),
            threshold=float(risk["threshold"]),
        ),
        weights=_array(content["distance_weights"], width),
        values=_array(training["values"], width, height).T,
        positive=np.array(training["positive"], bool),
        spacing=_array(training["distances"], 2, height).T,
        auc=Estimate(**{key: float(value) for key, value in light["auc"].items()}),
        green_cutoffs=tuple(None if cutoff is None else float(cutoff) for cutoff in cutoffs),
        errors={c: Rate(float(errors[c]["wrong"]), float(errors[c]["patients"])) for c in COLOURS},
        is_legacy_light=bool(light["legacy"]),
    )
    if not np.isfinite(model.assess(model.values[:1]).probability).all():
        raise ValueError("it gives no probability")
    return SavedModel(
        model=model,
        features=features,
        classes=[str(content["classes"][key]) for key in _CLASSES],
        id_column=str(content["id_column"]),
        outcome_column=str(content["outcome_column"]),
        extraction=[str(record) for record in content["extraction"]],
        contour=content["contour"],
        synthetic=bool(content["synthetic"]),
        training_ids=training["ids"],
        modality=str(content["modality"]) if "modality" in content else None,
        perturbation=_perturbation(**content["perturbation"])
        if "perturbation" in content
        else None,
        missing_values=tuple(map(float, content["missing_values"])),
    )


def _perturbation(contours: int, mm: float, seed: int) -> Perturbation:
    return Perturbation(int(contours), float(mm), int(seed))


def _array(numbers: list, *shape: int) -> np.ndarray:
    return np.array(numbers, float).reshape(shape)
