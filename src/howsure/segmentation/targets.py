"""Which figures and exports a study has: those made by default, and those once asked for."""

import re
from collections.abc import Iterable
from itertools import product
from pathlib import Path

from howsure.segmentation.study import Study

FIGURES, EXPORTS = Path("results/figures"), Path("results/qu_brats")
_OURS = re.compile(r"(maps|correlation|levels|pca|noise|usefulness|reliability)_.*|review|training")


def figures(study: Study) -> list[str]:
    """Those of the whole study, each subject's maps as in the paper, and any drawn on request."""
    kinds = _joined(study.regions, study.measures)
    shown = "core" if "core" in study.regions else next(iter(study.regions))
    names = _joined(["correlation", "levels", "pca"], kinds) + _joined(["noise"], study.regions)
    names += _joined(["maps"], study.tested, [shown], ["entropy"]) + ["training"] * study.trains
    if study.scored:
        names += [*_joined(["usefulness", "reliability"], study.regions), "review"]
    on_request = _joined(["maps"], study.sampled, kinds) + _joined(
        ["correlation"], study.tested, kinds
    )
    drawn = {path.stem for path in FIGURES.glob("*")}
    return list(dict.fromkeys(names + [name for name in on_request if name in drawn]))


def exports(study: Study) -> list[Path]:
    return [path for case in study.cases for path in sorted(EXPORTS.glob(f"{case}/*"))]


def outdated_figures(study: Study) -> list[Path]:
    """Figures of a subject, region or measure that the study no longer has."""
    current = set(figures(study))
    ours = (
        p for p in FIGURES.glob("*") if p.suffix in (".png", ".pdf") and _OURS.fullmatch(p.stem)
    )
    return [path for path in ours if path.stem not in current]


def outdated_exports(study: Study) -> list[Path]:
    return [path for path in EXPORTS.glob("*") if path.name not in study.cases]


def _joined(*parts: Iterable[str]) -> list[str]:
    return ["_".join(words) for words in product(*parts)]
