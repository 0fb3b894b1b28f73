"""From a model's description to a model on a device."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from howsure.segmentation.models.devices import fast_dtype
from howsure.segmentation.models.exported.archive import load_exported_network
from howsure.segmentation.models.model import Head, Model, Network
from howsure.segmentation.models.network import build, imported, load_weights, users_code
from howsure.segmentation.models.subpixel import use_subpixel


def load_model(
    settings: Mapping[str, Any], device: torch.device, networks: Sequence[nn.Module] = ()
) -> Model:
    """`settings` are those of a `Description`. `networks` stand in for its factory and weights."""
    model = _load(settings, device, networks)
    if settings["precision"] != "float32":
        for net in model.members:
            use_subpixel(net)
    return model


def _load(
    settings: Mapping[str, Any], device: torch.device, networks: Sequence[nn.Module]
) -> Model:
    dtype = torch.float32 if settings["precision"] == "float32" else fast_dtype(device)
    regions = tuple(map(tuple, settings["sums"]))
    head = Head(settings["channels"], regions, settings["activation"], settings["output_index"])
    if settings["kind"] == "bundle":
        from howsure.segmentation.models.bundle import Bundle

        return Bundle(settings, head, dtype, device)
    if settings["kind"] == "nnunet":
        from howsure.segmentation.models.nnunet import NnUNet

        return NnUNet(settings, head, dtype, device)
    options = {key: settings[key] for key in ("pad_to", "window", "spacing", "ct")}
    if settings["kind"] == "exported":
        networks = exported = [load_exported_network(path) for path in settings["weights"]]
        options["window"] = options["window"] or exported[0].fixed_window
    networks = networks or [_built(settings, path) for path in settings["weights"] or [None]]
    preprocess = _preprocess(settings["preprocess"])
    return Network(networks, head, dtype, device, preprocess=preprocess, **options)


def _built(settings: Mapping[str, Any], weights: str | None) -> nn.Module:
    inputs = len(settings["modalities"])
    net = build(settings["factory"], inputs, settings["channels"], settings["arguments"])
    if weights:
        load_weights(net, weights, settings["weights_key"])
    return net


def _preprocess(setting: Any) -> Callable[[Tensor], Tensor] | None:
    if setting in (None, "zscore"):
        return None
    if setting == "none":
        return lambda scans: scans
    if isinstance(setting, Mapping):
        low, high = setting["clip"]
        return lambda scans: scans.clamp_(low, high).sub_(low).div_(high - low)
    function = imported(setting, "preprocess")

    def preprocess(scans: Tensor) -> Tensor:
        with users_code(f"model.preprocess {setting}"):
            # On the CPU, so that a function written with NumPy works on every device.
            return torch.as_tensor(function(scans.cpu())).as_subclass(Tensor).to(scans)

    return preprocess
