"""Time feature extraction through the workflow, as the lesions grow in number and in size.

    python benchmarks/features_speed.py [--lesions 20]

The lesions are synthetic balls in noise. The peer is the library's own loop, in one warm process.
The workers, one for each core, are not counted in the CPU time or memory.
"""

import argparse
import tempfile
import time
from pathlib import Path

import nibabel as nib
import numpy as np
from radiomics_speed import howsure

from howsure.files import write_json
from howsure.radiomics.features import Extraction
from howsure.radiomics.scans import Scan


def write_lesions(folder: Path, count: int, side: int) -> list[Scan]:
    image = np.random.default_rng(0).integers(0, 200, (side,) * 3, np.int16)
    mask = sum((axis - side / 2) ** 2 for axis in np.ogrid[:side, :side, :side]) < (side / 4) ** 2
    scans = [Scan(f"{folder}/{n}.nii.gz", f"{folder}/{n}_mask.nii.gz", None) for n in range(count)]
    for first, voxels in zip(scans[0], (image, mask.astype(np.uint8)), strict=False):
        nib.Nifti1Image(voxels, np.eye(4)).to_filename(first)
    for scan in scans[1:]:
        for first, other in zip(scans[0][:2], scan, strict=False):
            Path(other).write_bytes(Path(first).read_bytes())
    rows = (f"{n},{scan.image},{scan.mask},{n % 2}\n" for n, scan in enumerate(scans))
    (folder / "cohort.csv").write_text("id,image,mask,outcome\n" + "".join(rows))
    write_json(folder / "config.json", {"radiomics": {"data": "cohort.csv"}})
    return scans


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--lesions", type=int, default=20)
    few = parser.parse_args().lesions
    for count, side in ((few, 100), (10 * few, 100), (few, 216)):
        with tempfile.TemporaryDirectory() as name:
            scans = write_lesions(Path(name), count, side)
            target = "results/radiomics/features.tsv"
            ours = howsure(Path(name), "run", target, "--configfile", "config.json")
            scans[0].measure(Extraction())
            start = time.perf_counter()
            for scan in scans[:few]:
                scan.measure(Extraction())
            loop = (time.perf_counter() - start) * count / few
        print(f"{count} scans of {side}³ voxels: {ours}; the loop alone, {loop:.1f} s", flush=True)


if __name__ == "__main__":
    main()
