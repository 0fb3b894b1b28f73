"""The methods, ready to paste: every setting, the seed, versions, checksums and citations."""

import platform
from collections.abc import Iterable, Iterator
from importlib.metadata import version
from typing import Any

from howsure.amounts import counted
from howsure.privacy import without_folders
from howsure.radiomics.model import FOLDS, TOSS_UP
from howsure.report.sources import Radiomics, Results, Segmentation
from howsure.report.words import case_settings, joined, spelled
from howsure.segmentation.figures.words import region_name
from howsure.settings import Config

_WHITBREAD = "Whitbread L, Jenkinson M. How certain are your uncertainties?"
_VAN_DAALEN = (
    "van Daalen F, Sasidharan BK, Praveenraj C, Varghese AJ, Dekker A, Wee L, Fijten R, Irodi A, "
    "Thomas HMT. Decoding Uncertainty Quantification for Oncology: An Illustration Using Radiomics."
)
_MEASURES = {
    "entropy": "the entropy of their histogram in 10 equal bins (in nats)",
    "variance": "their variance",
    "predictive_entropy": "the binary entropy of their mean",
    "mutual_information": "their mutual information",
}
_SOURCES = {
    "network": "The model's settings",
    "exported": "The model was a torch.export archive, and its settings",
    "bundle": "The model was a MONAI bundle, with its own preprocessing, and its settings",
    "nnunet": "The model was an nnU-Net, with its own preprocessing, and its settings",
}
_LIBRARIES = ("howsure", "snakemake", "numpy", "scipy", "scikit-image")


def methods(results: Results, stated: Config) -> tuple[list[str], list[str]]:
    """The paragraphs, and the references that they cite by number."""
    parts: list[Iterable[str]] = []
    references = []
    if study := results.segmentation:
        references.append(_WHITBREAD)
        parts.append([*_network(study), *_sampling(study), *_analysis(study)])
    if results.radiomics or stated["contours"]:
        references.append(_VAN_DAALEN)
    if results.radiomics:
        parts.append(_radiomics(results.radiomics, len(references)))
    parts.append(_run(results, stated, len(references)))
    return [without_folders(" ".join(part)) for part in parts], references


def _network(study: Segmentation) -> Iterator[str]:
    settings, net, parts = study.settings, study.network, study.outline["parts"]
    regions = (f"{region_name(r)} (labels {spelled(settings['labels'][r])})" for r in study.regions)
    kind = f"an ensemble of {net['members']} networks" if net["members"] > 1 else "a network"
    yield (
        f"We segmented {joined(regions)} from {joined(settings['modalities'])} with {kind} "
        f"({net['network']}, {net['parameters']:,} parameters)."
    )
    if net["members"] > 1:
        yield (
            "The segmentations, and every case that does not name the ensemble, used its first "
            "member alone."
        )
    if training := study.training:
        yield (
            f"It was trained on {counted(parts['train'], 'subject')} for {training['steps']:,} "
            f"steps of {training['batch']} patches of {training['patch']}³ voxels, on the "
            f"{_device(training['device'])}; subjects without a stated part were split "
            f"{' : '.join(map(str, settings['split']))}."
        )
    yield f"The weights have the SHA-256 checksum{'s' * (net['members'] > 1)}"
    yield f"{joined(study.checksums)}."
    unused = {"weights", "folder", "trust_code", *["mirroring"] * (net["kind"] != "nnunet")}
    model = {k: v for k, v in settings["model"].items() if v not in (None, []) and k not in unused}
    if net["kind"] in ("network", "exported") and model.get("preprocess", "zscore") == "zscore":
        yield "Each scan was z-scored inside its foreground" + (
            ", which for CT is the whole scan." if model.get("ct") else "."
        )
    yield f"{_SOURCES[net['kind']]} were: {spelled(model)}."


def _sampling(study: Segmentation) -> Iterator[str]:
    settings, validating = study.settings, study.outline["validating"]
    who = counted(len(study.ranked), "test subject")
    who += f" and {counted(validating, 'validation subject')}" * bool(validating)
    taken, usual = study.samples, study.usual_samples
    cases = (
        f"{case['name']}: {case_settings(case)}"
        + f", {taken[case['name']]} samples" * (taken[case["name"]] != usual)
        for case in settings["cases"]
    )
    yield (
        f"Following Whitbread and Jenkinson [1], we drew {usual} samples of {who} "
        f"in {'each of ' * (len(taken) > 1)}{counted(len(taken), 'case')}, with translations in "
        f"millimetres and rotations in degrees. The cases were {'; '.join(cases)}."
    )
    if layers := _distinct(study.sidecars, "dropout_layers"):
        whose = {"own": "the network's own layers", "inserted": "layers inserted for the purpose"}
        yield f"Dropout used {joined(whose[kind] for kind in layers)}."
    measures = joined(_MEASURES[measure] for measure in settings["measures"])
    yield f"From each voxel's sampled probabilities we took {measures}."


def _analysis(study: Segmentation) -> Iterator[str]:
    trust = study.settings["trust"]
    if len(study.settings["cases"]) > 1:
        yield (
            "Cases were compared by the voxelwise median and interquartile range, and by Pearson's "
            "r and principal components over the voxels whose median entropy was above 0."
        )
    yield (
        "Repeatability was estimated from split halves of the samples, against a target of "
        f"{trust['repeatability']:g}. A region's light was red where its expected Dice was below "
        f"{trust['good_dice']:g}, and green only where held-out labelled subjects bounded the "
        f"share of such failures by {_percent(trust['max_error'])} with "
        f"{_percent(trust['confidence'])} confidence (Clopper-Pearson bounds, tested in a fixed "
        "sequence)."
    )


def _radiomics(radiomics: Radiomics, reference: int) -> Iterator[str]:
    saved, settings = radiomics.saved, radiomics.settings
    model, rows = saved.model, radiomics.predictions
    yield (
        f"Following van Daalen and others [{reference}], a logistic regression (L2 penalty, C = 1) "
        f"predicted {saved.outcome_column} ({saved.classes[1]} as high risk, {saved.classes[0]} as "
        f"low) from the standardised {joined(saved.features)}."
    )
    if not isinstance(settings["features"], list):
        among = f" from {spelled(settings['candidates'])}" * bool(settings["candidates"])
        yield f"These were chosen{among} on the training patients, and again in each fold."
    tested = rows.loc[(rows["split"] == "test") & (rows["light"] != ""), "id"].str.casefold()
    yield (
        f"It was trained on {counted(model.auc.patients, 'patient')} and tested on "
        f"{tested.nunique():,}; patients without a stated part were split "
        f"{' : '.join(map(str, settings['split']))}. High risk was called from a probability of "
        f"{model.risk.threshold:.3f}, the training prevalence."
    )
    scans = {k: settings[k] for k in ("modality", "spacing", "intensity_range", "contour")}
    if scans := {key: value for key, value in scans.items() if value}:
        yield f"The scans' settings were: {spelled(scans)}."
    for record in saved.extraction:
        yield f"Features were made with: {record[:1000]}."
    amber, red = settings["distance_light"]
    yield (
        "The distance to a class was the mean Manhattan distance to its k nearest training "
        f"patients (k = {settings['neighbours']}; weights: "
        f"{spelled(settings['weights'])}), and the distance light turned amber and red at "
        f"percentiles {amber:g} and {red:g}. The clinician's light was red where the model did not "
        f"beat chance, was less than {TOSS_UP:.0%} sure or disagreed with the nearest patients, or "
        f"where the patient was more isolated than {settings['empty_space']:g}% of the training "
        f"patients. It was green only where {FOLDS}-fold cross-validation bounded the error of the "
        f"predicted class by {_percent(settings['max_error'])}, or the other class's share if "
        f"lower, with {_percent(settings['confidence'])} confidence for both classes "
        "together (Clopper-Pearson bounds, tested in a fixed sequence)."
    )
    if settings["perturbations"]:
        yield (
            f"Each mask was perturbed {counted(settings['perturbations'], 'time')} by about "
            f"{settings['perturbation_mm']:g} mm, and a patient whose class changed was not green."
        )


def _run(results: Results, stated: Config, reference: int) -> Iterator[str]:
    if stated["synthetic"]:
        yield "All data were synthetic."
    if study := results.segmentation:
        if stated["contours"]:
            contours = study.settings["contours"]
            yield (
                f"Each contour of {contours['region']} that was sampled in {contours['case']} was "
                f"measured on {contours['modality']} and put through a radiomics model "
                f"[{reference}]."
            )
        versions = [about["versions"] for about in study.sidecars]
        names = dict.fromkeys(name for used in versions for name in used)
        made = joined(f"{name} {' or '.join(_distinct(versions, name))}" for name in names)
        devices = " or ".join(map(_device, _distinct(study.sidecars, "device")))
        precisions = " or ".join(_distinct(study.sidecars, "precision"))
        yield f"The maps were made with {made}, on the {devices}, in {precisions}."
    libraries = joined(f"{name} {version(name)}" for name in _LIBRARIES)
    yield f"The seed was {stated['seed']}."
    yield f"The report was built with Python {platform.python_version()}, {libraries}."


def _distinct(records: Iterable[dict[str, Any]], key: str) -> list[str]:
    return sorted({str(record[key]) for record in records if key in record})


def _device(kind: str) -> str:
    return "CPU" if kind == "cpu" else f"GPU ({kind})"


def _percent(share: float) -> str:
    return f"{100 * share:g}%"
