"""An interpreter for the JSON graph of an archive, whose schema is torch's `_export/serde`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn
from torch.utils._pytree import tree_leaves, tree_map_only

from howsure.errors import InputError
from howsure.segmentation.models.dropout import ConvolutionOutput
from howsure.segmentation.models.exported.operators import CONVOLUTIONS, find_operator

Json = Mapping[str, Any]
DTYPES = {
    1: torch.uint8,
    2: torch.int8,
    3: torch.int16,
    4: torch.int32,
    5: torch.int64,
    6: torch.float16,
    7: torch.float32,
    8: torch.float64,
    12: torch.bool,
    13: torch.bfloat16,
}
_ENUMS: dict[str, Mapping[int, object]] = {
    "as_scalar_type": DTYPES,
    "as_layout": {7: torch.strided},
    "as_memory_format": {
        1: torch.contiguous_format,
        2: torch.channels_last,
        3: torch.channels_last_3d,
        4: torch.preserve_format,
    },
}
_KEYWORD = 2  # the `kind` of a keyword argument
_DEVICE = "<device>"  # the variable that replaces every device recorded at export
_NO_GRAD_BLOCK = "torch.ops.higher_order.wrap_with_set_grad_enabled"
# It asserts the dtype and device seen at export, which autocast and the chosen device change.
_METADATA_CHECK = "torch.ops.aten._assert_tensor_metadata.default"


@dataclass(frozen=True)
class _Variable:
    name: str


class Graph(nn.Module):
    def __init__(self, graph: Json) -> None:
        super().__init__()
        self._inputs, self._outputs = (
            [_parse_argument(argument) for argument in graph[key]] for key in ("inputs", "outputs")
        )
        nodes = [_Node(node, graph) for node in graph["nodes"] if node["target"] != _METADATA_CHECK]
        self.nodes = nn.ModuleList(nodes)
        # Each activation is freed after its last use, as it would be in the original network.
        live = {_Variable(_DEVICE), *tree_leaves(self._outputs)}
        for node in reversed(nodes):
            used = {leaf for leaf in tree_leaves(node.arguments) if isinstance(leaf, _Variable)}
            node.last_uses, live = used - live, used | live

    def forward(self, device: torch.device, *inputs: Any) -> list[Any]:
        values = {_Variable(_DEVICE): device, **dict(zip(self._inputs, inputs, strict=True))}
        for node in self.nodes:
            node(values)
        return tree_map_only(_Variable, values.__getitem__, self._outputs)


class _Node(nn.Module):
    """One operator call. A dropout or a convolution has a module, on which dropout can hook."""

    def __init__(self, node: Json, graph: Json) -> None:
        super().__init__()
        target, inputs = node["target"], node["inputs"]
        self.outputs = tree_leaves([_parse_argument(output) for output in node["outputs"]])
        self.last_uses: set[_Variable] = set()
        self.function: Callable[..., Any]
        if target == _NO_GRAD_BLOCK:
            self.function = Graph(inputs[1]["arg"]["as_graph"]["graph"])
            inputs = [{"name": "", "arg": {"as_device": None}, "kind": 1}, *inputs[2:]]
        elif function := find_operator(target):
            self.function = function
        else:
            raise InputError(
                f"its graph calls {target[:200]}, which is not a supported operator. Give the "
                "network as segmentation.model.factory, with its state dict as the weights"
            )
        parsed = [(item["name"], item["kind"], _parse_argument(item["arg"])) for item in inputs]
        _check_evaluation_mode(target, {name: value for name, _, value in parsed})
        self.arguments = (
            [value for _, kind, value in parsed if kind != _KEYWORD],
            {name: value for name, kind, value in parsed if kind == _KEYWORD},
        )
        self.site = _make_dropout_site(target, self.outputs, graph)

    def forward(self, values: dict[_Variable, Any]) -> None:
        positional, keywords = tree_map_only(_Variable, values.__getitem__, self.arguments)
        for variable in self.last_uses:
            del values[variable]
        result = self.function(*positional, **keywords)
        results = tree_leaves(self.site(result) if self.site else result)
        values.update(zip(self.outputs, results, strict=False))


def _make_dropout_site(target: str, outputs: Sequence[_Variable], graph: Json) -> nn.Module | None:
    name = target.split(".")[-2].removesuffix("_") if "." in target else target
    if name in CONVOLUTIONS:
        return ConvolutionOutput(graph["tensor_values"][outputs[0].name]["sizes"][1]["as_int"])
    if name == "feature_dropout":
        axis_count = len(graph["tensor_values"][outputs[0].name]["sizes"])
        return {4: nn.Dropout2d(0), 5: nn.Dropout3d(0)}.get(axis_count)
    return nn.Dropout(0) if name == "dropout" else None


def _check_evaluation_mode(target: str, arguments: Json) -> None:
    drops = (arguments.get("train") and arguments.get("p")) or arguments.get("dropout_p")
    uses_batch_statistics = arguments.get("training") or arguments.get("use_input_stats")
    if drops or (uses_batch_statistics and arguments.get("running_mean")):
        raise InputError(
            f"its graph calls {target} in training mode. Call net.eval() before torch.export.export"
        )


def _parse_argument(argument: Json) -> Any:
    [(kind, value)] = argument.items()
    match kind:
        case "as_none":
            return None
        case "as_int" | "as_ints" | "as_bool" | "as_bools" | "as_string":
            return value
        case "as_float":
            return float(value)  # infinity is stored as a string
        case "as_floats":
            return list(map(float, value))
        case "as_tensor":
            return _Variable(value["name"])
        case "as_tensors":
            return [_Variable(tensor["name"]) for tensor in value]
        case "as_name":
            return _Variable(value)
        case "as_device":
            return _Variable(_DEVICE)
        case "as_sym_int" | "as_sym_float" | "as_sym_bool" | "as_optional_tensor":
            return _parse_argument(value)
        case "as_sym_ints" | "as_sym_floats" | "as_sym_bools" | "as_optional_tensors":
            return list(map(_parse_argument, value))
    return _ENUMS[kind][value]
