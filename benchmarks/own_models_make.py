"""Make the models that own_models.py compares, each with its own tool.

    python benchmarks/own_models_make.py nnunet FOLDER SUBJECT...   # BraTS 2018-2021 folders
    python benchmarks/own_models_make.py bundle FOLDER WEIGHTS      # of the built-in U-Net

The nnU-Net is trained for a few minutes. It finds tumours, and is good for nothing else.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

import nibabel as nib
import numpy as np
import torch

from howsure.files import read_json, write_json
from howsure.segmentation.data.layouts import read_dataset

BIN = Path(sys.executable).parent
DATASET = "Dataset001_Glioma"
# Neither model takes howsure's default order, so that a match by position would show.
CHANNELS = ["FLAIR", "T1", "T1ce", "T2"]


def plan_nnunet(folder: Path, subjects: list[Path]) -> None:
    raw = folder / "raw" / DATASET
    for part in ("imagesTr", "labelsTr"):
        (raw / part).mkdir(parents=True)
    listed = read_dataset(subjects[0].parent, [name.lower() for name in CHANNELS]).subjects
    for subject in (s for s in listed if s.name in {path.name for path in subjects}):
        for index, scan in enumerate(subject.scans):
            (raw / "imagesTr" / f"{subject.name}_{index:04d}.nii.gz").symlink_to(scan.resolve())
        label = nib.load(subject.label)
        recoded = np.uint8([0, 2, 1, 0, 3])[np.asarray(label.dataobj, int)]
        nib.save(nib.Nifti1Image(recoded, label.affine), raw / f"labelsTr/{subject.name}.nii.gz")
    regions = {"whole tumor": [1, 2, 3], "tumor core": [2, 3], "enhancing tumor": [3]}
    about = {
        "channel_names": dict(enumerate(CHANNELS)),
        "labels": {"background": 0, **regions},
        "regions_class_order": [1, 2, 3],
        "numTraining": len(subjects),
        "file_ending": ".nii.gz",
    }
    write_json(raw / "dataset.json", about)
    subprocess.run([BIN / "nnUNetv2_extract_fingerprint", "-d", "1", "-np", "1"], check=True)
    subprocess.run([BIN / "nnUNetv2_plan_experiment", "-d", "1"], check=True)
    path = folder / "pre" / DATASET / "nnUNetPlans.json"
    plans = read_json(path)
    small = plans["configurations"]["3d_fullres"]
    small.update(spacing=[2.0] * 3, patch_size=[32] * 3, batch_size=2)
    small["architecture"]["arch_kwargs"].update(
        n_stages=3,
        features_per_stage=[8, 16, 32],
        kernel_sizes=[[3] * 3] * 3,
        strides=[[1] * 3, [2] * 3, [2] * 3],
        n_conv_per_stage=[2] * 3,
        n_conv_per_stage_decoder=[2] * 2,
    )
    write_json(path, plans)
    preprocess = [BIN / "nnUNetv2_preprocess", "-d", "1", "-c", "3d_fullres", "-np", "1"]
    subprocess.run(preprocess, check=True)


def train_nnunet(epochs: int) -> None:
    """`nnUNetv2_train 1 3d_fullres 0`, which has no option for a short run. It can resume."""
    from nnunetv2.run.run_training import run_training_entry
    from nnunetv2.training.nnUNetTrainer.nnUNetTrainer import nnUNetTrainer

    initialize = nnUNetTrainer.initialize

    def shortened(trainer: nnUNetTrainer) -> None:
        trainer.num_epochs, trainer.num_iterations_per_epoch = epochs, 80
        trainer.num_val_iterations_per_epoch = 2
        initialize(trainer)

    nnUNetTrainer.initialize = shortened
    sys.argv = ["nnUNetv2_train", "1", "3d_fullres", "0", "-device", "cpu", "--c"]
    run_training_entry()


def make_bundle(folder: Path, weights: Path) -> None:
    """Edit the template of `monai.bundle init_bundle`. The U-Net gets MONAI's BraTS orders."""
    from monai.bundle import init_bundle

    from howsure.segmentation.models.network import load_weights, unet

    net = unet()
    load_weights(net, weights)
    first, last = (net.get_submodule(f"model.{index}.conv") for index in (0, 2))
    with torch.no_grad():
        first.weight.copy_(first.weight[:, [1, 0, 2, 3]])
        last.weight.copy_(last.weight[:, [1, 0, 2]])
        last.bias.copy_(last.bias[[1, 0, 2]])
    init_bundle(folder, network=net)

    metadata = read_json(folder / "configs/metadata.json")
    inputs, outputs = ["T1c", "T1", "T2", "FLAIR"], ["Tumor core", "Whole tumor", "Enhancing tumor"]
    metadata["network_data_format"] = {
        "inputs": {"image": {"modality": "MR", "channel_def": dict(enumerate(inputs))}},
        "outputs": {"pred": {"channel_def": dict(enumerate(outputs))}},
    }
    write_json(folder / "configs/metadata.json", metadata)

    def step(name: str, keys: str = "image", **arguments: object) -> dict:
        return {"_target_": name, "keys": keys, **arguments}

    config = read_json(folder / "configs/inference.json")
    config["imports"].append("$import os")  # which the template uses but forgets
    config["network_def"] = {
        "_target_": "UNet",
        "spatial_dims": 3,
        "in_channels": 4,
        "out_channels": 3,
        "channels": [16, 32, 64, 128, 256],
        "strides": [2] * 4,
        "norm": "batch",
    }
    config["preprocessing"]["transforms"] = [
        step("LoadImaged"),
        step("NormalizeIntensityd", nonzero=True, channel_wise=True),
        step("Orientationd", axcodes="LPS"),
        step("Spacingd", pixdim=[1.1, 1.1, 1.2], mode="bilinear"),
    ]
    config["inferer"] = {"_target_": "SlidingWindowInferer", "roi_size": [128] * 3, "overlap": 0.25}
    # Given all the steps, MONAI 1.6 would also undo the normalisation, on the probabilities.
    spatial = {
        "_target_": "Compose",
        "transforms": [f"@preprocessing#transforms#{i}" for i in "23"],
    }
    config["postprocessing"]["transforms"] = [
        step("Activationsd", "pred", sigmoid=True),
        step("Invertd", "pred", transform=spatial, orig_keys="image", nearest_interp=False),
        step("AsDiscreted", "pred", threshold=0.5),
        step("SaveImaged", "pred", output_dir="@output_dir", output_dtype="uint8", resample=False),
    ]
    (folder / "configs/inference.json").write_text(json.dumps(config, indent=2))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tool", choices=["nnunet", "bundle"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("sources", type=Path, nargs="+")
    parser.add_argument("--epochs", type=int, default=3, help="of 80 steps each")
    given = parser.parse_args()
    if given.tool == "bundle":
        make_bundle(given.folder, *given.sources)
        return
    for name, part in {"raw": "raw", "preprocessed": "pre", "results": "results"}.items():
        os.environ[f"nnUNet_{name}"] = str(given.folder.resolve() / part)
    os.environ.update(nnUNet_n_proc_DA="1", nnUNet_def_n_proc="1", nnUNet_compile="f")
    if not (given.folder / "pre").exists():
        plan_nnunet(given.folder, given.sources)
    os.environ.update(nnUNet_n_proc_DA="0")  # augment in this process
    train_nnunet(given.epochs)


if __name__ == "__main__":
    main()
