"""What a config asks of each half of the workflow, with every problem in it listed at once."""

from dataclasses import dataclass
from itertools import chain
from typing import TYPE_CHECKING

from howsure import settings
from howsure.errors import Problems
from howsure.segmentation import study

if TYPE_CHECKING:
    from howsure.radiomics.plan import Plan
    from howsure.segmentation.contours import Contours

# With a fault in one of these keys, what is wrong with a half's inputs cannot be known.
_DECISIVE = {
    "segmentation": "data modalities labels",
    "radiomics": "data id outcome outcomes outcomes_id positive negative features candidates "
    "contour spacing intensity_range split",
}


@dataclass
class Plans:
    """A half is None when it is off: only the other has data."""

    segmentation: study.Study | None = None
    radiomics: "Plan | None" = None
    contours: "Contours | None" = None

    @property
    def notes(self) -> list[str]:
        """What the user should know about their inputs, though it is no fault."""
        halves = (self.segmentation, self.radiomics, self.contours)
        return [note for half in halves if half for note in half.notes]


def make_plans(
    config: settings.Config, voxels: bool = True, seconds: float | None = None, whole: bool = False
) -> Plans:
    """`config` is complete. `voxels` and `seconds` are as in `study.plan`.

    With `whole`, what stops only a part of the run is a problem too: a damaged scan, or a table
    that gives features but no radiomics model.
    """
    faults = settings.faults(config)
    plans, problems = Plans(), Problems(fault.message for fault in faults)
    demo = not faults and settings.is_demo(config)
    config = _without(faults, config)
    if demo or config["segmentation"]["data"]:
        with problems.collect():
            plans.segmentation = study.plan(config, voxels, seconds, known=problems)
    if demo or config["radiomics"]["data"]:
        from howsure.radiomics.plan import plan

        with problems.collect():
            plans.radiomics = plan(config)
            if whole:
                plans.radiomics.require_model()
    if (demo or config["segmentation"]["data"]) and config["segmentation"]["contours"]["model"]:
        from howsure.segmentation import contours

        own = contours.made_in_this_run(config)
        if plans.radiomics or not own:
            with problems.collect():
                plans.contours = contours.plan(config, plans.radiomics if own else None)
    if plans.segmentation and (whole or problems):
        problems += chain(*plans.segmentation.damaged.values())
    problems.raise_any()
    return plans


def _without(faults: list[settings.Fault], config: settings.Config) -> settings.Config:
    """The config with defaults in place of its faults, so that the inputs can be checked too."""
    if not faults:
        return config
    sound = settings.complete()
    for half, decisive in _DECISIVE.items():
        faulty = {(*fault.keys, "data")[1] for fault in faults if fault.keys[0] == half}
        if "model" in faulty and _names_modalities(config[half]):
            continue
        if not faulty & set(decisive.split()):
            sound[half] |= {key: config[half][key] for key in sound[half] if key not in faulty}
    if not any(fault.keys == ("seed",) for fault in faults):
        sound["seed"] = config["seed"]
    return sound


def _names_modalities(half: object) -> bool:
    """Whether the model, and not `modalities`, may decide which scans are read."""
    model = half.get("model") if isinstance(half, dict) else None
    return not isinstance(model, dict) or bool(model.get("folder") or model.get("inputs"))
