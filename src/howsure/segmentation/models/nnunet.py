"""An nnU-Net v2 model, built and preprocessed by nnU-Net's own packages."""

import importlib
import inspect
import pydoc
import re
from collections.abc import Mapping
from functools import partial
from itertools import combinations
from pathlib import Path
from typing import Any

import nnunetv2
import torch
from nnunetv2.preprocessing.resampling.default_resampling import determine_do_sep_z_and_axis
from nnunetv2.utilities.plans_handling.plans_handler import PlansManager
from torch import Tensor, nn

from howsure.errors import InputError
from howsure.files import read_json
from howsure.images.grids import Grid
from howsure.segmentation.foreground import Box, crop
from howsure.segmentation.models.model import Head, Model
from howsure.segmentation.models.network import users_code
from howsure.segmentation.models.weights import fill, read_checkpoint
from howsure.segmentation.models.windows import resized, slide
from howsure.segmentation.scans import View

_KNOWN = ("dynamic_network_architectures.", "torch.nn.")
Prepared = tuple[Tensor, dict[str, Any], Box, Grid]


class NnUNet(Model):
    """nnU-Net's arrays are (channel, z, y, x), and its plans may swap those axes again."""

    def __init__(
        self, settings: Mapping[str, Any], head: Head, dtype: torch.dtype, device: torch.device
    ) -> None:
        folder = Path(settings["folder"])
        members: list[nn.Module] = []
        with users_code(f"the nnU-Net {folder}"):
            self._dataset = read_json(folder / "dataset.json")
            self._plans = PlansManager(read_json(folder / "plans.json"))
            for path in settings["weights"]:
                checkpoint = read_checkpoint(path)
                if not members:
                    self._configure(checkpoint, settings)
                    trainer = _trainer(checkpoint["trainer_name"])
                net = self._build(trainer, len(settings["modalities"]), head.channels)
                fill(net, checkpoint, path, "network_weights")
                members.append(net)
            self._preprocessor = self._plan.preprocessor_class(verbose=False)
        super().__init__(members, head, dtype, device, settings["ct"])

    def prepare(self, view: View) -> Prepared:
        # nnU-Net first crops to the non-zero voxels, which all lie in the view's box.
        box = tuple(slice(0, n) for n in view.grid.shape) if self.ct else view.box
        scans = crop(self.raw(view), box).permute(0, 3, 2, 1).cpu().numpy()
        about = {"spacing": view.grid.spacing[::-1].tolist()}
        scans, _, about = self._preprocessor.run_case_npy(
            scans, None, about, self._plans, self._plan, self._dataset
        )
        return torch.as_tensor(scans, device=self.device)[None], about, box, view.grid

    def predict(self, prepared: Prepared, member: int = 0) -> Tensor:
        batch, about, box, grid = prepared
        window = [1, *self._plan.patch_size][-3:]
        logits = slide(partial(self._mirrored, member=member), batch, window, overlap=0.5)
        regions = self.head(self._resampled(logits, about))
        whole = regions.new_zeros(len(regions), *grid.shape)
        theirs = crop(whole, box).permute(0, *(3 - axis for axis in self._plans.transpose_forward))
        theirs[:, *(slice(*ends) for ends in about["bbox_used_for_cropping"])] = regions
        return whole

    def _configure(self, checkpoint: Mapping[str, Any], settings: Mapping[str, Any]) -> None:
        name = checkpoint["init_args"]["configuration"]
        self._plan = plan = self._plans.get_configuration(name)
        if plan.previous_stage_name:
            raise InputError(
                f"{settings['folder']}: {name} is the second stage of a cascade, which cannot be "
                f"run. Use the folder of {plan.previous_stage_name} or of 3d_fullres"
            )
        # nnU-Net imports and calls whatever the plans name.
        arguments = plan.network_arch_init_kwargs
        layers = [arguments[key] for key in plan.network_arch_init_kwargs_req_import]
        for layer in filter(None, [plan.network_arch_class_name, *layers]):
            if not (settings["trust_code"] or _is_known_layer(layer)):
                raise InputError(
                    f"{settings['folder']}: plans.json names {layer}, which is no layer of "
                    "nnU-Net's or torch's. To run it, set segmentation.model.trust_code to true"
                )
        # There is no mask to resample, and nnU-Net would spend seconds on an empty one.
        plan.configuration.update(
            resampling_fn_seg="no_resampling_hack", resampling_fn_seg_kwargs={}
        )
        allowed = checkpoint.get("inference_allowed_mirroring_axes") or ()
        axes = [axis + 2 for axis in allowed] if settings["mirroring"] else []
        self._flips = [flip for n in range(len(axes)) for flip in combinations(axes, n + 1)]

    def _build(self, trainer: Any, inputs: int, outputs: int) -> nn.Module:
        plan, build = self._plan, trainer.build_network_architecture
        source: tuple[Any, ...] = (self._plans, plan)
        if "plans_manager" not in inspect.signature(build).parameters:  # users' older trainers
            source = (
                plan.network_arch_class_name,
                plan.network_arch_init_kwargs,
                plan.network_arch_init_kwargs_req_import,
            )
        return build(*source, inputs, outputs, enable_deep_supervision=False)

    def _mirrored(self, window: Tensor, member: int) -> Tensor:
        """The mean logits over the flips that training allowed."""
        flat = len(self._plan.patch_size) == 2
        window = window[:, :, 0] if flat else window
        total = self.forward(window, member).float()
        for flip in self._flips:
            total += self.forward(window.flip(flip), member).flip(flip)
        total /= 1 + len(self._flips)
        return total[0, :, None] if flat else total[0]

    def _resampled(self, logits: Tensor, about: Mapping[str, Any]) -> Tensor:
        """Logits at the scan's spacing. The usual plan is done in torch, far faster than SciPy."""
        shape = about["shape_after_cropping_and_before_resampling"]
        own = [about["spacing"][axis] for axis in self._plans.transpose_forward]
        planned = [own[0], *self._plan.spacing][-3:]
        resample = self._plan.resampling_fn_probabilities
        orders = [resample.keywords.get(key) for key in ("order", "order_z")]
        if resample.func.__name__ != "resample_data_or_seg_to_shape" or orders != [1, 0]:
            return torch.as_tensor(resample(logits.cpu(), shape, planned, own), device=self.device)
        forced = resample.keywords.get("force_separate_z", False)
        apart, coarse = determine_do_sep_z_and_axis(forced, planned, own)
        if apart:  # thick slices are not blended
            sides = [shape[axis] if axis == coarse else logits.shape[1 + axis] for axis in range(3)]
            logits = resized(logits, sides, "nearest-exact")
        return resized(logits, shape)


def _is_known_layer(name: str) -> bool:
    if not name.startswith(_KNOWN) or "__" in name:
        return False
    found = pydoc.locate(name)  # None for a class that has moved, which nnU-Net then looks for
    return found is None or (isinstance(found, type) and issubclass(found, nn.Module))


def _trainer(name: str) -> Any:
    """The installed trainer class, which may build its own network.

    nnU-Net's search imports every trainer, and with them timm and torchvision, so it comes last.
    """
    root = Path(nnunetv2.__path__[0])
    for path in sorted(root.glob("training/nnUNetTrainer/**/*.py")):
        if re.search(rf"^class {re.escape(name)}\(", path.read_text("utf-8"), re.MULTILINE):
            module = ".".join(path.relative_to(root.parent).with_suffix("").parts)
            return getattr(importlib.import_module(module), name)
    from nnunetv2.utilities.find_objects import recursive_find_trainer_class_by_name

    with users_code(f"its trainer {name} must be installed, or on the path nnUNet_extTrainer"):
        return recursive_find_trainer_class_by_name(name)
