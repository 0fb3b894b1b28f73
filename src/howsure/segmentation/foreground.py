"""The part of a scan that holds tissue, and normalising inside it."""

import torch
from torch import Tensor

Box = tuple[slice, ...]


def find_foreground(scans: Tensor) -> Tensor:
    """Voxels (x, y, z) at which any of the scans (modality, x, y, z) is not 0."""
    return (scans != 0).any(0)


def bounding_box(mask: Tensor) -> Box:
    plane = mask.any(2)
    lines = (plane.any(1), plane.any(0), mask.any(0).any(0))
    return tuple(slice(int(i[0]), int(i[-1]) + 1) for i in (line.nonzero() for line in lines))


def crop(volumes: Tensor, box: Box) -> Tensor:
    """A view of the part of (..., x, y, z) that lies in the box."""
    x, y, z = box
    return volumes[..., x, y, z]


def normalise(scans: Tensor, foreground: Tensor) -> Tensor:
    """Each scan's z-score inside the foreground, and 0 outside it."""
    weight = foreground.float()
    count = _total(weight)
    centred = scans * weight
    centred.addcmul_((_total(centred) / count.clamp(min=1)).float(), weight, value=-1)
    deviation = (_total(centred.square()) / (count - 1).clamp(min=1)).sqrt()
    return centred.div_(torch.where(deviation > 0, deviation, 1).float())


def _total(volumes: Tensor) -> Tensor:
    """Sum over space. Row by row first, so that the number of threads cannot change it."""
    return volumes.sum(-1, True).double().sum(-2, True).sum(-3, True)
