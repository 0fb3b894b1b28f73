"""The loop that researchers write by hand with MONAI and TorchIO: the peer for our speed.

It is meant to stay ordinary. It holds every sample in memory, resamples with SimpleITK, and counts
a voxel that is out of view as 0.
"""

import time

import nibabel as nib
import numpy as np
import torch
import torchio as tio
from monai.transforms import DivisiblePad


def read_subject(paths):
    images = [nib.load(path) for path in paths]
    scans = torch.from_numpy(np.stack([image.get_fdata(dtype=np.float32) for image in images]))
    brain = scans.ne(0).any(dim=0, keepdim=True).to(torch.uint8)
    affine = images[0].affine
    return tio.Subject(
        scans=tio.ScalarImage(tensor=scans, affine=affine),
        brain=tio.LabelMap(tensor=brain, affine=affine),
    )


def transform_of(case):
    steps = []
    if "affine" in case:
        steps.append(tio.RandomAffine(**case["affine"]))
    if ghosts := case.get("ghosting"):
        counts, strength = tuple(ghosts["num_ghosts"]), tuple(ghosts["intensity"])
        steps.append(tio.RandomGhosting(counts, ghosts["axis"], strength))
    if "bias_field" in case:
        steps.append(tio.RandomBiasField(**case["bias_field"]))
    return tio.Compose(steps) if len(steps) > 1 else next(iter(steps), None)


def network_input(subject, device):
    scans, brain = subject.scans.data.to(device), subject.brain.data[0].to(device) > 0
    deviation, mean = torch.std_mean(scans[:, brain], dim=1)
    return (scans - mean[:, None, None, None]) / deviation[:, None, None, None] * brain


def probabilities(net, scans):
    batch = DivisiblePad(k=16, method="end")(scans).as_tensor().unsqueeze(0)
    return torch.sigmoid(net(batch)[0][(..., *map(slice, scans.shape[1:]))])


def augmented(net, moved, device):
    """The prediction for a transformed subject, with its geometry undone."""
    predicted = probabilities(net, network_input(moved, device))
    for applied in moved.history:
        if isinstance(applied, tio.Affine):
            undo = applied.inverse()
            undo.default_pad_value = 0
            image = tio.ScalarImage(tensor=predicted.cpu(), affine=moved.scans.affine)
            predicted = undo(image).data.to(device)
    return predicted


@torch.inference_mode()
def maps_of(net, subject, case, samples):
    device = next(net.parameters()).device
    for layer in net.modules():
        if isinstance(layer, torch.nn.Dropout3d):
            layer.p = case.get("dropout", 0)
            layer.train("dropout" in case)
    if transform := transform_of(case):
        stack = torch.stack([augmented(net, transform(subject), device) for _ in range(samples)])
    else:
        scans = network_input(subject, device)
        stack = torch.stack([probabilities(net, scans) for _ in range(samples)])
    return maps_from(stack)


def maps_from(stack):
    bins = stack.mul(10).clamp(max=9).to(torch.uint8)
    entropy = sum(torch.special.entr(bins.eq(b).float().mean(dim=0)) for b in range(10))
    return stack.mean(dim=0).cpu(), stack.var(dim=0, correction=0).cpu(), entropy.cpu()


def seconds_per_case(net, paths, cases, samples, timed):
    """What `samples` would take, on the line through the times of 1 sample and of `timed`.

    Part of a case's cost is paid once, so multiplying a short run up would flatter us. Reading the
    scans and one sample to warm up are not counted.
    """
    subject = read_subject(paths)
    maps_of(net.eval(), subject, {"dropout": 0.1}, 1)

    def seconds(case, count):
        start = time.perf_counter()
        maps_of(net, subject, case, count)
        return time.perf_counter() - start

    for case in cases:
        one, several = seconds(case, 1), seconds(case, timed)
        yield case["name"], one + (several - one) / (timed - 1) * (samples - 1)
