"""Trying the model once, so that a fault in it shows before training or sampling starts."""

from collections.abc import Mapping
from typing import Any

from torch import Tensor

from howsure.errors import InputError
from howsure.files import write_json
from howsure.segmentation.models.devices import explain_out_of_memory, prepare_process
from howsure.segmentation.models.dropout import own_dropout
from howsure.segmentation.models.forward_pass import select_logits
from howsure.segmentation.sampling import Sampler
from howsure.segmentation.steps.sample import Job, naming, sampler_for


def check_model(job: Job, threads: int) -> None:
    prepare_process(threads)
    settings, name = job["model"], job["subject"]["name"]
    sampler = sampler_for(job)
    with naming(f"the model, tried on subject {name}"):
        try_model(sampler, settings, job["dropout"], trained=bool(job["checksums"]))
    net = sampler.model.members[0]
    about = {
        "network": type(net).__name__,
        "kind": settings["kind"],
        "parameters": sum(parameter.numel() for parameter in net.parameters()),
        "members": len(sampler.model.members),
        **{key: settings[key] for key in ("modalities", "regions", "activation", "orientation")},
        "output_channels": dict(zip(settings["regions"], settings["sums"], strict=True)),
        "dropout_layers": "own" if own_dropout(net) else "inserted" if job["dropout"] else "none",
        "weights_sha256": job["checksums"],
        "key": job["key"],
    }
    write_json(job["outputs"]["about"], about)


def try_model(
    sampler: Sampler, settings: Mapping[str, Any], dropout: bool, trained: bool = True
) -> None:
    """Raise an InputError if one sample shows that the model does not fit its settings or scan."""
    _refuse_unnamed_ct(sampler.scan.intensities, settings)
    lowest, highest = _try(sampler, {"name": "check", "dropout": 0.1 * dropout}, settings)
    if trained and settings["activation"] != "none" and 0 <= lowest < highest <= 1:
        raise InputError(
            "the network gives numbers from 0 to 1, like probabilities, but logits are "
            "expected. Set segmentation.model.activation to none"
        )


def _try(sampler: Sampler, case: Job, settings: Mapping[str, Any]) -> tuple[float, float]:
    """Draw one sample. Returns the least and the greatest of the network's own outputs."""
    ends: list[float] = []

    def watch(net: object, inputs: tuple[Tensor, ...], output: object) -> None:
        logits = select_logits(output, inputs[0].shape[2:], sampler.model.head.output_index)
        ends.extend(map(float, (logits.min(), logits.max())))

    try:
        with explain_out_of_memory(), sampler.model.members[0].register_forward_hook(watch):
            [(probability, _)] = sampler.predictions(case, 1, 0, "check")
    except (RuntimeError, ValueError, TypeError, IndexError, AssertionError) as error:
        given = f"It was given {len(settings['modalities'])} modalities"
        if settings["window"]:
            given += f", in windows of {settings['window']} (model.window)"
        elif settings["kind"] in ("network", "exported"):
            given += f", each side padded to a multiple of {settings['pad_to']} (model.pad_to)"
        raise InputError(f"{' '.join(str(error).split())[:400]}. {given}") from error
    if probability.sum().isnan():
        raise InputError("the network returned NaN")
    return min(ends), max(ends)


def _refuse_unnamed_ct(scans: Tensor, settings: Mapping[str, Any]) -> None:
    """Air is -1000 in a CT, and no MRI has much below 0."""
    for channel, name in enumerate(settings["modalities"]):
        air = (scans[channel, ::4, ::4] < -900).float().mean()
        if air > 0.01 and channel not in settings["ct"] and not settings["ct_stated"]:
            raise InputError(
                f"{name} looks like CT, where 0 is water and not background. Set "
                f"segmentation.model.ct to [{name}], or to [] if it is not"
            )
