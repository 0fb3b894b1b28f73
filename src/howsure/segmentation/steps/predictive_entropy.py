"""The map of predictive entropy, which follows from the mean and so needs no sampling."""

import numpy as np

from howsure.files import read_json
from howsure.segmentation.analysis.noise import binary_entropy
from howsure.segmentation.maps import MapFile, sidecar, step_for, write_map


def write_predictive_entropy(mean: str, output: str) -> None:
    file, step = MapFile(mean), step_for(np.log(2))
    by_level = binary_entropy(np.minimum(np.arange(2**16) * file.step, 1))
    steps = np.rint(by_level / step).astype(np.uint16)[np.concatenate(list(file.steps()))]
    about = read_json(sidecar(mean)) | {"measure": "predictive_entropy"}
    write_map(output, steps.reshape(*file.grid.shape, -1, order="F"), step, file.grid, about)
