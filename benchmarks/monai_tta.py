"""Time MONAI's TestTimeAugmentation against `howsure.api.sample`, on the cases that both can do.

MONAI has no ghosting, and its class does no dropout. It gets what helps us too: 16-bit,
channels-last convolutions and the allocator's settings. It is spared its slow mode and the
normalisation of each sample, and the best of several batch sizes and numbers of workers counts.
"""

import os
import tempfile
import time
import warnings
from pathlib import Path

import baseline
import numpy as np
import torch
from monai.data import MetaTensor, TestTimeAugmentation
from monai.transforms import Compose, DivisiblePadd, RandAffined, RandBiasFieldd
from sampling import DEFAULTS, arguments_for, subject_and_weights

from howsure import api
from howsure.segmentation.models.devices import choose_device, fast_dtype, prepare_process
from howsure.segmentation.models.network import load_weights, unet

SETTINGS = [(1, 0), (2, 0), (1, os.cpu_count())]  # batch size, workers


def transform_of(case, shape):
    if affine := case.get("affine"):
        change = RandAffined(
            "image",
            spatial_size=shape,
            prob=1,
            rotate_range=[np.radians(affine["degrees"])] * 3,
            scale_range=[affine["scales"][1] - 1] * 3,
            translate_range=[affine["translation"]] * 3,
            padding_mode="zeros",
            cache_grid=True,
        )
    else:
        most = case["bias_field"]["coefficients"]
        change = RandBiasFieldd("image", degree=3, coeff_range=(-most, most), prob=1)
    return Compose([change, DivisiblePadd("image", 16, method="end")])


@torch.no_grad()
def monai_maps(net, image, case, samples, batch, workers):
    device = choose_device()

    def infer(scans):
        with torch.autocast(device.type, fast_dtype(device)):
            logits = net(scans.as_tensor().contiguous(memory_format=torch.channels_last_3d))
        probability = logits.to(torch.float32, memory_format=torch.contiguous_format).sigmoid_()
        return MetaTensor(probability).copy_meta_from(scans)  # MONAI inverts no plain tensor

    tta = TestTimeAugmentation(
        transform_of(case, image.shape[1:]),
        batch,
        workers,
        infer,
        device,
        orig_key="image",
        nearest_interp=False,
        return_full_data=True,
        progress=False,
    )
    stack = tta({"image": image}, samples).as_subclass(torch.Tensor)
    assert stack.shape[2:] == image.shape[1:], "the transforms were not undone"
    return baseline.maps_from(stack)


def seconds(work, *arguments):
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def main():
    parser = arguments_for(__doc__)
    parser.set_defaults(samples=6)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    prepare_process(os.cpu_count())
    with tempfile.TemporaryDirectory() as name:
        subject, weights = subject_and_weights(arguments, Path(name))
        net = unet()
        load_weights(net, weights)
        read, scan = baseline.read_subject(subject.scans), api.read_scan(subject.scans)
    model, net = api.load_model(net), net.eval().to(choose_device())
    image = MetaTensor(baseline.network_input(read, "cpu"), read.scans.affine)
    cases = [c for c in DEFAULTS["cases"] if c["name"].startswith(("affine", "bias"))]

    monai_maps(net, image, cases[0], 2, 1, 0)  # to warm up
    api.sample(model, scan, cases[0], 2)
    best, n = {}, arguments.samples
    for case in cases:
        kind = case["name"].partition("_")[0]
        tried = [best[kind]] if kind in best else SETTINGS
        times = {each: seconds(monai_maps, net, image, case, n, *each) for each in tried}
        best[kind] = min(times, key=times.get)
        theirs, ours = times[best[kind]], seconds(api.sample, model, scan, case, n)
        print(
            f"{case['name']}, {n} samples: MONAI {theirs:.1f} s (batch, workers = {best[kind]}), "
            f"howsure {ours:.1f} s: {theirs / ours:.1f}×",
            flush=True,
        )


if __name__ == "__main__":
    main()
