"""A MONAI bundle, run with its own network, transforms and inferer."""

import math
import sys
from collections.abc import Mapping
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import torch
from monai import inferers, transforms
from monai.bundle import ConfigParser
from monai.data import MetaTensor
from monai.networks import nets
from nibabel.affines import apply_affine
from torch import Tensor

from howsure.images.grids import Grid
from howsure.segmentation.atlas import Atlas
from howsure.segmentation.foreground import Box
from howsure.segmentation.models.model import Head, Model
from howsure.segmentation.models.network import load_weights, users_code
from howsure.segmentation.perturbations.geometry import move_back
from howsure.segmentation.scans import View
from howsure.segmentation.slabs import VOXELS, for_each, slabs


class Prepared(NamedTuple):
    batch: Tensor
    move: np.ndarray
    """From the scan's voxels to the batch's."""
    kept: Box
    """The part of the scan that no transform cropped away."""
    grid: Grid


class Bundle(Model):
    def __init__(
        self, settings: Mapping[str, Any], head: Head, dtype: torch.dtype, device: torch.device
    ) -> None:
        self._parts = parts = settings["parts"]
        self._name = f"the bundle {settings['folder']}"
        self._code = settings["code"]
        members = []
        with users_code(self._name):
            for path in settings["weights"]:
                net = self._made(parts["network"], nets)
                load_weights(net, path, settings["weights_key"])
                members.append(net)
            steps = [self._made(step, transforms) for step in parts["transforms"]]
            self._steps = [step for step in steps if step]  # a disabled one is None
            self._inferer = self._made(parts["inferer"], inferers)
        super().__init__(members, head, dtype, device, settings["ct"])

    def prepare(self, view: View) -> Prepared:
        key, grid = self._parts["key"], view.grid
        data = {key: MetaTensor(self.raw(view), affine=torch.from_numpy(grid.affine.copy()))}
        move, start, stop = np.eye(4), np.zeros(3), np.array(grid.shape)
        with users_code(self._name):
            for step in self._steps:
                data = step(data)
                move = np.linalg.solve(data[key].affine.cpu().numpy(), grid.affine)
                faces = list(product(*((-0.501, n - 0.499) for n in data[key].shape[1:])))
                corners = apply_affine(np.linalg.inv(move), faces)
                start, stop = np.maximum(start, corners.min(0)), np.minimum(stop, corners.max(0))
        kept = tuple(slice(math.ceil(a), math.ceil(b)) for a, b in zip(start, stop, strict=True))
        return Prepared(
            data[key].as_tensor()[None].to(self.device, torch.float32), move, kept, grid
        )

    def predict(self, prepared: Prepared, member: int = 0) -> Tensor:
        batch, move, kept, grid = prepared
        regions = self.head(self._inferer(batch, lambda b: self.forward(b, member).float())[0])
        uncropped = kept == tuple(slice(0, n) for n in grid.shape)
        if uncropped and regions.shape[1:] == grid.shape and np.allclose(move, np.eye(4)):
            return regions
        # MONAI's transforms keep the affine true, so one interpolation undoes them all.
        whole = regions.new_zeros(len(regions), *grid.shape)
        atlas = Atlas(regions)

        def fill(slab: Box) -> None:
            whole[:, *slab] = move_back(atlas, move, slab)[0]

        for_each(fill, slabs(kept, VOXELS[self.device.type]), self.device)
        return whole

    def _made(self, part: Any, module: Any) -> Any:
        """The object that a part of the config describes."""
        if not self._code:  # a known name with plain arguments, so nothing is evaluated
            arguments = {key: value for key, value in part.items() if key != "_target_"}
            return getattr(module, part["_target_"])(**arguments)
        root = self._code["root"]
        sys.path.insert(0, root)
        parser = ConfigParser()
        parser.read_config(self._code["config"])
        parser.read_meta(self._code["metadata"])
        parser.update({"bundle_root": root, "howsure_part": part})
        return parser.get_parsed_content("howsure_part")
