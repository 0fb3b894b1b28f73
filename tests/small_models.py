"""Small synthetic models of each kind, and a short way from a config to a loaded model."""

import json
import sys
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest
import torch
from nibabel.affines import from_matvec
from torch import nn

from howsure import settings
from howsure.files import write_json
from howsure.images.grids import Grid
from howsure.planning import make_plans
from howsure.segmentation.steps import sample

LPS = from_matvec(np.diag([-1.0, -1.0, 1.0]))
MODALITIES = ["t1", "t1ce", "t2", "flair"]


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    """Tests that import this run in an empty folder, with seeded weights."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    torch.manual_seed(0)


def pointwise(inputs=4, outputs=3):
    return nn.Conv3d(inputs, outputs, 1)


def small(inputs=4, outputs=3, dropout=nn.Dropout3d):
    return nn.Sequential(
        nn.Conv3d(inputs, 8, 3, padding=1),
        nn.BatchNorm3d(8),
        dropout(),
        nn.ReLU(),
        nn.Conv3d(8, outputs, 1),
    )


def saved(net, path="weights.pt"):
    torch.save(net.state_dict(), path)
    return str(path)


def head(channels=4, shape=(20, 24, 14), seed=0):
    """Synthetic scans: smooth, positive tissue with a background of zeros around it."""
    generator = torch.Generator().manual_seed(seed)
    coarse = 100 + 400 * torch.rand(1, channels, 5, 5, 5, generator=generator)
    scans = np.zeros((channels, *shape), np.float32)
    inner = scans[:, 2:-3, 3:-1, 1:-2]
    inner[:] = nn.functional.interpolate(coarse, inner.shape[1:], mode="trilinear")[0]
    return scans


def write_sheet(scans, modalities=MODALITIES, affine=LPS, label=None, name="a"):
    """Add a subject to sheet.csv, in the working folder."""
    images = dict(zip(modalities, scans, strict=True))
    images |= {} if label is None else {"label": label.astype(np.uint8)}
    sheet = Path("sheet.csv")
    above = sheet.read_text() if sheet.exists() else ",".join(["subject", *images]) + "\n"
    for column, voxels in images.items():
        nib.save(nib.Nifti1Image(voxels, affine), f"{name}_{column}.nii")
    sheet.write_text(above + ",".join([name, *(f"{name}_{c}.nii" for c in images)]) + "\n")


def planned(model, **segmentation):
    part = {"data": "sheet.csv", "model": {"precision": "float32", **model}, **segmentation}
    return make_plans(settings.complete({"segmentation": part})).segmentation


def sampler(study, name="a"):
    """As a job would get it, through JSON, and with nothing kept from another test."""
    sample._loaded.clear()
    sample._model.cache_clear()
    return sample.sampler_for(json.loads(json.dumps(study.prediction(name))))


def predicted(study, name="a"):
    """The unperturbed probabilities (region, x, y, z), in the axis order of the stored scan."""
    made = sampler(study, name)
    own = nib.load(study.subjects[name].scans[0])
    turned = made.scan.grid.turn(
        made.plain.movedim(0, -1).numpy(), Grid(own.shape, own.affine).orientation
    )
    return np.moveaxis(turned, -1, 0)


def step(name, keys="image", **arguments):
    return {"_target_": name, "keys": keys, **arguments}


def write_bundle(inputs, outputs, transforms=(), activation="sigmoid", modality="MR", **changes):
    """A bundle with random weights, in the folder `bundle`. Returns its network."""
    from monai.networks.nets import SegResNet

    shape = {"in_channels": len(inputs), "out_channels": len(outputs), "dropout_prob": 0.2}
    shape |= {"blocks_down": [1, 1], "blocks_up": [1]}
    config = {
        "imports": ["$import glob"],
        "device": "$torch.device('cuda:0' if torch.cuda.is_available() else 'cpu')",
        "side": 16,
        "network_def": {"_target_": "SegResNet", **shape},
        "network": "$@network_def.to(@device)",
        "preprocessing": {
            "_target_": "Compose",
            "transforms": [
                step("LoadImaged", ensure_channel_first=True),
                *transforms,
                step("EnsureTyped", device="@device"),
            ],
        },
        "inferer": {"_target_": "SlidingWindowInferer", "roi_size": "$[@side, @side, 8]"},
        "postprocessing": {
            "_target_": "Compose",
            "transforms": [step("Activationsd", "pred", **{activation: True})],
        },
        **changes,
    }
    formats = {
        "inputs": {"image": {"modality": modality, "channel_def": dict(enumerate(inputs))}},
        "outputs": {"pred": {"channel_def": dict(enumerate(outputs))}},
    }
    write_json("bundle/configs/inference.json", config)
    write_json("bundle/configs/metadata.json", {"network_data_format": formats})
    torch.manual_seed(0)
    net = SegResNet(**shape).eval()
    Path("bundle/models").mkdir(exist_ok=True)
    torch.save({"model": net.state_dict()}, "bundle/models/model.pt")
    return net


def write_nnunet(channels, labels, folds=1, plans=None, **changes):
    """A results folder with random weights, in the folder `nnunet`."""
    from nnunetv2.utilities.get_network_from_plans import get_network_from_plans

    axes = len(changes.setdefault("patch_size", [12, 16, 16]))
    architecture = {
        "network_class_name": "dynamic_network_architectures.architectures.unet.PlainConvUNet",
        "arch_kwargs": {
            "n_stages": 2,
            "features_per_stage": [6, 8],
            "conv_op": f"torch.nn.modules.conv.Conv{axes}d",
            "kernel_sizes": [[3] * axes] * 2,
            "strides": [[1] * axes, [2] * axes],
            "n_conv_per_stage": [1, 1],
            "n_conv_per_stage_decoder": [1],
            "norm_op": f"torch.nn.modules.instancenorm.InstanceNorm{axes}d",
            "norm_op_kwargs": {"affine": True},
            "nonlin": "torch.nn.LeakyReLU",
            "nonlin_kwargs": {"inplace": True},
            "dropout_op": None,
        },
        "_kw_requires_import": ["conv_op", "norm_op", "dropout_op", "nonlin"],
    }
    configuration = {
        "preprocessor_name": "DefaultPreprocessor",
        "spacing": [1.2] * axes,
        "normalization_schemes": [
            "CTNormalization" if name == "CT" else "ZScoreNormalization" for name in channels
        ],
        "use_mask_for_norm": [name != "CT" for name in channels],
        "architecture": architecture,
        **changes,
    }
    for kind, order in {"data": 3, "seg": 1, "probabilities": 1}.items():
        options = {"is_seg": kind == "seg", "order": order, "order_z": 0, "force_separate_z": None}
        configuration[f"resampling_fn_{kind}"] = "resample_data_or_seg_to_shape"
        configuration[f"resampling_fn_{kind}_kwargs"] = options
    intensities = {"mean": 40, "std": 90, "percentile_00_5": -200, "percentile_99_5": 250}
    whole = {
        "image_reader_writer": "SimpleITKIO",
        "transpose_forward": [0, 1, 2],
        "transpose_backward": [0, 1, 2],
        "foreground_intensity_properties_per_channel": {str(i): intensities for i in range(4)},
        "configurations": {"tiny": configuration},
        **(plans or {}),
    }
    about = {"channel_names": dict(enumerate(channels)), "labels": labels, "file_ending": ".nii"}
    overlapping = any(isinstance(values, list) for values in labels.values())
    about |= {"regions_class_order": [1, 2, 3]} if overlapping else {}
    write_json("nnunet/plans.json", whole)
    write_json("nnunet/dataset.json", about)
    outputs = len(set(labels) - {"ignore"}) - overlapping
    for fold in range(folds):
        torch.manual_seed(fold)
        net = get_network_from_plans(*architecture.values(), len(channels), outputs, True, True)
        checkpoint = {
            "network_weights": net.state_dict(),
            "_best_ema": np.float32(0.5),
            "init_args": {"configuration": "tiny", "device": torch.device("cpu")},
            "trainer_name": "nnUNetTrainer",
            "inference_allowed_mirroring_axes": (0, 1),
        }
        Path(f"nnunet/fold_{fold}").mkdir(exist_ok=True)
        torch.save(checkpoint, f"nnunet/fold_{fold}/checkpoint_final.pth")
