"""viewer/{subject}.zip: a subject's slices, ready for the page.

`about.json` describes them, and `{part}/{index}` holds one part of one slice:

    scan{modality}   WebP
    contours         (region, y, x): 1 where predicted, plus 2 where true
    fine, coarse     (measure, region, map, y, x), averaged over `blocks`; the maps are each case,
                     the median and the IQR

All but the scans are as `slices.deflated` gives them.
"""

import base64
import json
from collections.abc import Mapping, Sequence
from typing import Any
from zipfile import ZipFile, ZipInfo

import numpy as np

from howsure.files import StrPath, atomic
from howsure.report.slices import in_turn

_JSON_BYTES = 40  # around each part in the page


def write_pack(path: StrPath, about: Mapping[str, Any], parts: Mapping[str, list[bytes]]) -> None:
    with atomic(path) as partial, ZipFile(partial, "w") as archive:
        archive.writestr(ZipInfo("about.json"), json.dumps(about))
        for name, contents in parts.items():
            for index, content in enumerate(contents):
                archive.writestr(ZipInfo(f"{name}/{index}"), content)


class Pack:
    """A subject's slices, in the order in which they are worth showing."""

    def __init__(self, path: StrPath, regions: Sequence[int]) -> None:
        """`regions` has the weakest first. The viewer opens on the first that has a contour."""
        self._path = path
        with ZipFile(path) as archive:
            self.about = json.loads(archive.read("about.json"))
            self._sizes = {entry.filename: entry.file_size for entry in archive.infolist()}
        places, interest, areas = (np.array(self.about[k]) for k in ("places", "interest", "areas"))
        self._region = next((region for region in regions if areas[region].any()), regions[0])
        first = (areas[self._region] if areas.any() else interest).argmax()
        self._order = list(in_turn(places, interest, [int(first)]))

    def costs(self, detail: str) -> list[int]:
        """How many bytes of the page each slice takes. `detail` is fine or coarse."""
        return [
            sum(
                self._sizes[f"{part}/{index}"] * 4 // 3 + _JSON_BYTES
                for part in self._parts(detail)
            )
            for index in self._order
        ]

    def for_the_page(self, detail: str, count: int) -> dict[str, Any]:
        """The first so many slices, from the lowest up, as the viewer's script takes them."""
        about, indices = self.about, sorted(self._order[:count])
        with ZipFile(self._path) as archive:
            shown = [
                {"number": about["places"][index] + 1}
                | {
                    "maps" if part == detail else part: _text(archive.read(f"{part}/{index}"))
                    for part in self._parts(detail)
                }
                for index in indices
            ]
        kept = ("shape", "spacing", "depth", "labelled", "tops", "backdrops")
        return {key: about[key] for key in kept} | {
            "block": about["blocks"][detail],
            "start": {"region": self._region, "slice": indices.index(self._order[0])},
            "slices": shown,
        }

    def _parts(self, detail: str) -> Sequence[str]:
        return [*dict(self.about["backdrops"]), "contours", detail]


def _text(content: bytes) -> str:
    return base64.b64encode(content).decode()
