"""Matching a network's inputs to the modalities, and its outputs to the regions, by name."""

from collections.abc import Sequence

from howsure.errors import InputError
from howsure.segmentation.data.decathlon import named_regions
from howsure.segmentation.data.names import usual_name
from howsure.segmentation.data.subjects import Regions

Output = str | int
"""A channel's name, or the label value of its class."""
_VAGUE = {"image", "scan", "mr", "mri"}


def in_order(inputs: Sequence[str], modalities: Sequence[str], stated: bool) -> list[str]:
    """The modalities that feed a network's `inputs`. Unless `stated`, they are only a default."""
    wanted = [usual_name(name) for name in inputs]
    spelled = {usual_name(name): name for name in modalities}
    if len(set(wanted)) == len(wanted) and all(wanted):
        if not stated or set(wanted) <= set(spelled):
            return [spelled.get(name, name) for name in wanted]
        if len(wanted) == len(modalities) == 1 and _VAGUE & {*wanted, *spelled}:
            return list(modalities)
    raise InputError(
        f"config: the model's inputs [{', '.join(inputs)}] cannot be matched to the modalities "
        f"[{', '.join(modalities)}]. List the modalities in the network's order as "
        "segmentation.model.inputs"
    )


def own_regions(outputs: Sequence[Output], values: Sequence[list[int]]) -> Regions:
    """The regions that a network's channels stand for, given each channel's label values."""
    named = zip(map(_text, outputs), values, strict=True)
    labels = {name: value for name, value in named if any(value) and not is_background(name)}
    return named_regions(labels) if labels else {}


def sums(outputs: Sequence[Output], regions: Regions, exclusive: bool) -> list[list[int]]:
    """The channels that add up to each region. Only `exclusive` classes can be added."""
    names = [usual_name(_text(name)) for name in outputs]
    if len(set(names)) < len(names):
        raise InputError(f"config: the model's outputs {list(outputs)} repeat a name")
    known = {name: [channel] for channel, name in enumerate(names)}
    if exclusive and len(names) > 1:
        known |= named_regions({name: channel for channel, name in enumerate(names)})
    found = {}
    for region, values in regions.items():
        by_value = [outputs.index(value) for value in values if value in outputs]
        if len(by_value) == len(values) and (exclusive or len(values) == 1):
            found[region] = by_value
        elif usual_name(region) in known:
            found[region] = known[usual_name(region)]
    if missing := [region for region in regions if region not in found]:
        raise InputError(
            f"config: the model's outputs [{', '.join(map(str, outputs))}] have no region "
            f"{', '.join(missing)}. Rename the regions in segmentation.labels, or the channels "
            "in segmentation.model.outputs"
        )
    if not exclusive:
        return list(found.values())
    # The class "liver" leaves out the class "tumour", but a region that holds both labels does not.
    return [
        sorted({c for part in regions if set(regions[part]) <= set(values) for c in found[part]})
        for values in regions.values()
    ]


def is_background(output: Output) -> bool:
    return usual_name(_text(output)) == "background"


def _text(output: Output) -> str:
    if output == 0:
        return "background"
    return f"label_{output}" if str(output).isdigit() else str(output)
