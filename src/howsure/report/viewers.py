"""The viewer's data: for whom, and how many slices, within the page's budget."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd

from howsure.report import budget
from howsure.report.packs import Pack
from howsure.report.slices import LEVELS
from howsure.report.sources import Segmentation
from howsure.report.words import sentence
from howsure.segmentation.figures.words import region_name

# The figures' colour map, less its darkest end, which would hide in the scan.
COLOURS = [mpl.colors.to_hex(c) for c in mpl.colormaps["inferno"](np.linspace(0.2, 1, LEVELS))]
_BYTES_FOR_EACH_REGION = 400  # of a subject's text


@dataclass(frozen=True)
class Viewers:
    subjects: list[dict[str, Any]]
    """In the order of need for review."""

    @property
    def slices(self) -> tuple[int, int]:
        counts = [len(subject["slices"]) for subject in self.subjects]
        return min(counts), max(counts)

    @property
    def block(self) -> list[int]:
        """The most voxels, (y, x), over which a map is averaged."""
        return max(subject["block"] for subject in self.subjects)


def viewers(study: Segmentation, folder: Path, size: float) -> Viewers:
    """Those that fit in `size` bytes, from the packs in `folder`."""
    ranked = study.ranked.head(budget.MOST_VIEWERS)
    rows = study.by_need.set_index(["subject", "region"]).groupby("subject").get_group
    own = {name: rows(name).droplevel("subject") for name in ranked["subject"]}
    packs = [
        Pack(folder / f"{name}.zip", [study.regions.index(region) for region in regions.index])
        for name, regions in own.items()
    ]
    size -= len(packs) * (len(study.regions) + 2) * _BYTES_FOR_EACH_REGION
    for detail in ("fine", "coarse"):
        costs = [pack.costs(detail) for pack in packs]
        counts = budget.share(costs, size)
        if budget.is_enough(counts, costs):
            break
    return Viewers(
        [
            pack.for_the_page(detail, count)
            | {"name": name, "light": light}
            | {"verdicts": [_verdict(r, own[name].loc[r]) for r in study.regions]}
            for name, light, pack, count in zip(
                ranked["subject"], ranked["light"], packs, counts, strict=False
            )
        ]
    )


def _verdict(region: str, row: pd.Series) -> list[str]:
    """A region's light, and its numbers in words."""
    text = f"{region_name(region)}: expected Dice {row['expected_dice']:.2f}"
    text += f", true Dice {row['dice']:.2f}" if pd.notna(row["dice"]) else ""
    text += f"; {row['volume_ml']:.1f} ml predicted"
    text += f", {row['true_volume_ml']:.1f} ml true" if pd.notna(row["dice"]) else ""
    why = row["reason"]
    if not row["volume_ml"]:
        why = "nothing is predicted, and samples cannot tell an absent lesion from a missed one"
    return [row["light"], f"{sentence(text)} {sentence(why)}"]
