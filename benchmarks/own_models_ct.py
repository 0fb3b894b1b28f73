"""The memory that a large CT takes in a dropout case and an affine case, through `howsure run`.

    python benchmarks/own_models_ct.py [CT.nii.gz]

Without a scan, a synthetic one of 512 × 512 × 400 voxels stands in. The network is the built-in
U-Net with random weights, and softmax classes for the background, a liver and a tumour. A
threshold makes it sure of the background, as a trained one is. With --unsure, every voxel is in
doubt, which is the worst case for memory.
"""

import argparse
import tempfile
from contextlib import chdir
from pathlib import Path

import nibabel as nib
import numpy as np
import torch
from own_models import howsure

from howsure.files import write_json
from howsure.segmentation.models.network import unet


class Network(torch.nn.Module):
    def __init__(self, sure: bool = True) -> None:
        super().__init__()
        self.unet, self.sure = unet(1, 3), sure

    def forward(self, scans: torch.Tensor) -> torch.Tensor:
        logits = self.unet(scans)
        if self.sure:  # that whatever is darker than 50 HU is background
            logits[:, :1] += 60 * (0.53 - scans)
        return logits


def synthetic_ct() -> nib.Nifti1Image:
    x, y, z = np.ogrid[-1:1:512j, -1:1:512j, -1:1:400j]
    ct = np.random.default_rng(0).integers(-20, 21, (512, 512, 400), np.int16)
    ct -= np.int16(1000) * (x**2 / 0.8 + y**2 / 0.5 > 1)
    ct += np.int16(100) * ((x - 0.3) ** 2 + y**2 < 0.1 - z**2)
    return nib.Nifti1Image(ct, np.diag([-0.8, -0.8, 1, 1]))


def main() -> None:
    here = Path(__file__).resolve()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ct", type=lambda path: Path(path).resolve(), nargs="?")
    parser.add_argument("--samples", type=int, default=2)
    parser.add_argument("--unsure", action="store_true")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        if not given.ct:
            nib.save(synthetic_ct(), "synthetic.nii")
        Path("sheet.csv").write_text(f"subject,ct\nlarge,{given.ct or 'synthetic.nii'}\n")
        torch.manual_seed(0)
        torch.save(Network().state_dict(), "random.pt")
        model = {
            "factory": f"{here}:Network",
            "arguments": {"sure": not given.unsure},
            "weights": "random.pt",
            "activation": "softmax",
            "preprocess": {"clip": [-175, 250]},
        }
        study = {
            "data": "sheet.csv",
            "modalities": ["ct"],
            "labels": {"liver": [1, 2], "tumour": [2]},
            "model": model,
            "samples": given.samples,
            "cases": [
                {"name": "dropout", "dropout": 0.1},
                {"name": "affine", "affine": {"scales": 0.2, "degrees": 45, "translation": 5}},
            ],
        }
        write_json("config.json", {"segmentation": study})
        print(howsure("maps"))
        for path in sorted(Path("results/maps").glob("*/*/variance.nii.gz")):
            print(path, nib.load(path).shape)


if __name__ == "__main__":
    main()
