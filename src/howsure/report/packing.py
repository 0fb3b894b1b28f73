"""The job that packs one subject's slices for the viewer, so that the report only assembles.

Slices are axial and (y, x) in LPS, which is how radiologists see them: the front at the top, and
the subject's right on the left.
"""

import io
import math
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np
from PIL import Image

from howsure.files import StrPath
from howsure.report import slices
from howsure.report.packs import write_pack
from howsure.segmentation.data.subjects import Regions
from howsure.segmentation.data.volumes import read_regions
from howsure.segmentation.figures.backdrop import clearest, read_modality
from howsure.segmentation.maps import MapFile

MOST_SLICES = 32
_MOST_PIXELS = 10**8  # of all of a subject's maps, which bounds the time and the memory
_WIDEST = 256  # pixels across a map
_AIR = -500  # Hounsfield units


def pack_subject(
    subject: dict[str, Any],
    modalities: Sequence[str],
    ct: Sequence[int],
    regions: Regions,
    plain: str,
    maps: dict[str, list[str]],
    output: StrPath,
) -> None:
    """`maps` lists, for each measure, the file of each case, then the median, then the IQR."""
    prediction = MapFile(plain)
    grid = prediction.grid.turned("LPS")
    half = 0.5 / prediction.step
    masks = np.array([steps > half for steps in _volumes(prediction)]).view(np.uint8)
    if subject["label"]:
        truth = read_regions(subject["label"], regions, grid).view(np.uint8)
        masks += 2 * truth.transpose(0, 3, 2, 1)
    backdrops = [clearest(region, modalities) for region in regions]
    scans = {index: read_modality(subject, index, grid).T for index in dict.fromkeys(backdrops)}
    tissues = {i: scan > _AIR if i in ct else scan != 0 for i, scan in scans.items()}
    tissue, lesion = np.logical_or.reduce(list(tissues.values())), masks.max(0) > 0

    areas = np.array([[np.count_nonzero(plane) for plane in region] for region in masks])
    median = MapFile(maps["entropy"][-2])
    doubt = sum(steps.sum((1, 2)) * median.step for steps in _volumes(median))
    interest = areas.sum(0) + doubt + 1e-4 * tissue.sum((1, 2))
    box = slices.box_around((tissue | lesion).any(0))
    shape = lesion[0][box].shape
    block = [math.ceil(side / _WIDEST) for side in shape]
    pixels = len(regions) * sum(map(len, maps.values())) * math.prod(shape) // math.prod(block)
    largest = [int(area.argmax()) for area in areas if area.any()] or [int(interest.argmax())]
    turns = slices.in_turn(np.arange(len(interest)), interest, largest)
    chosen = sorted(islice(turns, int(np.clip(_MOST_PIXELS // pixels, 1, MOST_SLICES))))
    cut: tuple[Any, ...] = (chosen, *box)

    parts: dict[str, list[bytes]] = {
        "contours": [slices.deflated(masks[:, z, box[0], box[1]]) for z in chosen]
    }
    for index, scan in scans.items():
        shades = slices.greys(scan[cut], tissues[index][cut], lesion[cut], index in ct)
        parts[f"scan{index}"] = [_webp(plane) for plane in shades]
    tops, fine, coarse = zip(*(_levels(paths, cut, block) for paths in maps.values()), strict=True)
    for name, levels in (("fine", fine), ("coarse", coarse)):
        parts[name] = [slices.deflated(np.stack(planes)) for planes in zip(*levels, strict=True)]
    about = {
        "shape": shape,
        "spacing": grid.spacing[1::-1].round(4).tolist(),
        "depth": grid.shape[2],
        "labelled": bool(subject["label"]),
        "tops": tops,
        "backdrops": [[f"scan{index}", modalities[index]] for index in backdrops],
        "blocks": {"fine": block, "coarse": [2 * side for side in block]},
        "places": chosen,
        "interest": interest[chosen].tolist(),
        "areas": areas[:, chosen].tolist(),
    }
    write_pack(output, about, parts)


def _volumes(file: MapFile) -> Iterator[np.ndarray]:
    """Each region's whole steps, (z, y, x) in LPS."""
    for steps in file.steps():
        yield file.grid.turn(steps.reshape(file.grid.shape, order="F"), "LPS").T


def _levels(
    paths: Sequence[str], cut: tuple[Any, ...], block: Sequence[int]
) -> tuple[float, list[np.ndarray], list[np.ndarray]]:
    """One measure's top of the scale, and each slice's fine and coarse (region, map, y, x)."""
    files = [MapFile(path) for path in paths]
    values = [
        [slices.averaged(steps[cut] * np.float32(file.step), block) for steps in _volumes(file)]
        for file in files
    ]
    top = slices.rounded_up(max(float(region.max()) for case in values for region in case))
    fine, coarse = [], []
    for z in range(len(cut[0])):
        planes = np.array([[case[z] for case in region] for region in zip(*values, strict=True)])
        fine.append(slices.quantised(planes, top))
        coarse.append(slices.quantised(slices.averaged(planes, (2, 2)), top))
    return top, fine, coarse


def _webp(plane: np.ndarray) -> bytes:
    file = io.BytesIO()
    # A scan of few voxels is shown much enlarged, and with it any loss.
    Image.fromarray(plane).save(file, "WEBP", quality=70 if plane.size > 10_000 else 95)
    return file.getvalue()
