"""`segmentation.contours`, checked before any work: does the risk model fit these scans?"""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from howsure.errors import InputError, Problems
from howsure.fingerprints import file_digests
from howsure.radiomics.features import FEATURES, INTENSITY_FEATURES
from howsure.radiomics.scans import extraction_of
from howsure.segmentation.data.names import usual_name
from howsure.segmentation.study import Job, Study
from howsure.settings import Config, is_demo

if TYPE_CHECKING:
    from howsure.radiomics.plan import Plan

OWN_MODEL = Path("results/radiomics/model.json")


@dataclass(frozen=True)
class Contours:
    settings: Config
    record: list[str]
    """How the model's features were measured."""
    digest: str | None
    """Of the user's model, or None for the one that this run makes."""
    notes: list[str]

    @property
    def model(self) -> str:
        return str(Path(self.settings["model"]).expanduser() if self.digest else OWN_MODEL)

    def job(self, study: Study, name: str) -> Job:
        """What it takes to measure one subject."""
        subject, region = study.subjects[name], self.settings["region"]
        modality = self.settings["modality"]
        file, channel = divmod(study.settings["modalities"].index(modality), len(subject.channels))
        return {
            "scan": str(subject.scans[file]),
            "volumes": subject.volumes,
            "channel": subject.channels[channel],
            "region": list(study.regions).index(region),
            "source": f"that the network drew ({region}, on {modality})",
        }


def made_in_this_run(config: Config) -> bool:
    path = Path(config["segmentation"]["contours"]["model"]).expanduser()
    on = is_demo(config) or config["radiomics"]["data"]
    return bool(on) and path.resolve() == OWN_MODEL.resolve()


def plan(config: Config, radiomics: "Plan | None") -> Contours:
    """`radiomics` is the plan that makes the model, or None for a saved one."""
    settings = config["segmentation"]["contours"]
    path, checksum = Path(settings["model"]).expanduser(), None
    where = f"config: `segmentation.contours.model`, {path}"
    problems = Problems()
    if radiomics:
        radiomics.require_model()
        features, record = radiomics.features, radiomics.records
        modality = radiomics.settings["modality"]
    else:
        from howsure.radiomics.saved import read_model

        saved = read_model(path)
        features, record, modality = saved.features, saved.extraction, saved.modality
        checksum = file_digests([path])[path]
        if is_demo(config) and not saved.synthetic:
            problems.append(f"{where}: is set, but `segmentation.data` is not")
    try:
        extraction_of(record)
    except InputError:
        problems.append(
            f"{where}: its features were not measured from images by this release of howsure, so "
            "a contour's would not match them. Train it on a table with `image` and `mask` columns"
        )
    else:
        if others := [name for name in features if name not in FEATURES]:
            problems.append(f"{where}: may use {others[0]!r}, which a contour does not give")
    notes, ours = [], settings["modality"]
    intensities = set(features) & set(INTENSITY_FEATURES)
    if intensities and modality and usual_name(modality) != usual_name(ours):
        problems.append(
            f"{where}: uses intensities of {modality}, "
            f"but `segmentation.contours.modality` is {ours}"
        )
    elif intensities and not modality:
        notes.append(
            f"{path} uses intensities, and names no `radiomics.modality`. Its risks mean nothing "
            f"unless it was trained on {ours} scans, on the same scale as these"
        )
    problems.raise_any()
    return Contours(settings, record, checksum, notes)
