"""Write the tables and config for the BraTS study of docs/contours.md into the working folder.

python benchmarks/contours_brats.py BRATS_FOLDER WEIGHTS SUBJECT [SUBJECT ...]

The subjects named are those that the weights did not see. They do not train the risk model either.
"""

import argparse
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
import yaml

from howsure.images.nifti import read_volume
from howsure.segmentation.data.layouts import read_dataset
from howsure.segmentation.data.subjects import SCHEMES

MODALITIES = ["t1", "t1ce", "t2", "flair"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("brats", type=Path)
    parser.add_argument("weights", type=Path)
    parser.add_argument("unseen", nargs="+")
    arguments = parser.parse_args()
    cohort, sheet = [], []
    for subject in read_dataset(arguments.brats.resolve(), MODALITIES).subjects:
        labels, grid = read_volume(subject.files[-1])
        core, mask = np.isin(labels, SCHEMES["brats"]["core"]), f"{subject.name}_core.nii.gz"
        nib.save(nib.Nifti1Image(core.astype(np.uint8), grid.affine), mask)
        split = "test" if subject.name in arguments.unseen else "train"
        cohort.append((subject.name, subject.scans[1], mask, subject.grade, split))
        sheet += [(subject.name, *subject.scans)] * (split == "test")
    columns = ["id", "image", "mask", "grade", "split"]
    pd.DataFrame(cohort, columns=columns).to_csv("cohort.csv", index=False)
    pd.DataFrame(sheet, columns=["subject", *MODALITIES]).to_csv("sheet.csv", index=False)
    segmentation = {
        "data": "sheet.csv",
        "model": {"weights": str(arguments.weights.resolve())},
        "samples": 20,
        "cases": [{"name": "dropout_09", "dropout": 0.09}],
        "contours": {"model": "results/radiomics/model.json", "case": "dropout_09"},
    }
    radiomics = {"data": "cohort.csv", "outcome": "grade", "positive": "HGG", "modality": "t1ce"}
    config = {"segmentation": segmentation, "radiomics": radiomics}
    Path("study.yaml").write_text(yaml.safe_dump(config), "utf-8")


if __name__ == "__main__":
    main()
