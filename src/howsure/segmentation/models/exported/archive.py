"""From an archive to an nn.Module."""

import json
import zipfile
from collections.abc import Iterator
from pathlib import Path

import torch
from torch import Tensor, nn

from howsure.errors import InputError
from howsure.files import StrPath
from howsure.segmentation.models.exported.graph import DTYPES, Graph, Json
from howsure.segmentation.models.exported.shapes import Dimension, InputConstraints
from howsure.segmentation.models.network import users_code

_SCHEMA_VERSION = 8  # the major one; a minor version only adds fields


class ExportedNetwork(nn.Module):
    """A graph with its stored tensors, which takes one tensor (1, modality, x, y, z)."""

    def __init__(self, program: Json, tensors: dict[str, Tensor]) -> None:
        super().__init__()
        module = program["graph_module"]
        self.graph = Graph(module["graph"])
        *stored_specs, input_spec = module["signature"]["input_specs"]
        if any("user_input" in spec for spec in stored_specs) or "user_input" not in input_spec:
            raise InputError("its graph must take one input, a tensor (1, modality, x, y, z)")
        if any("user_output" not in spec for spec in module["signature"]["output_specs"]):
            raise InputError("its graph changes its own state or input. Export it in eval mode")
        self._tensor_names = []
        for index, spec in enumerate(stored_specs):
            [(kind, fields)] = spec.items()
            tensor, name = tensors[fields[f"{kind}_name"]], f"tensor_{index}"
            if kind == "parameter":
                self.register_parameter(name, nn.Parameter(tensor, requires_grad=False))
            else:
                self.register_buffer(name, tensor)
            self._tensor_names.append(name)
        input_name = input_spec["user_input"]["arg"]["as_tensor"]["name"]
        metadata, ranges = (
            module["graph"]["tensor_values"][input_name],
            program["range_constraints"],
        )
        self._input_dtype = DTYPES[metadata["dtype"]]
        dimensions = [Dimension.parse(size, ranges) for size in metadata["sizes"]]
        self._constraints = InputConstraints(dimensions, program["guards_code"])

    @property
    def fixed_window(self) -> list[int] | None:
        """The spatial size of the input, if no spatial axis is dynamic."""
        spatial = self._constraints.dimensions[2:]
        is_fixed = len(spatial) == 3 and not any(dimension.step for dimension in spatial)
        return [dimension.offset for dimension in spatial] if is_fixed else None

    def forward(self, scans: Tensor) -> list[Tensor]:
        batch, batch_axis = scans.to(self._input_dtype), self._constraints.dimensions[0]
        if not batch_axis.step and batch_axis.offset > 1:
            batch = torch.cat([batch] * batch_axis.offset)
        if violation := self._constraints.find_violation(batch.shape):
            raise InputError(
                f"the exported network cannot take an input of shape {tuple(batch.shape)}: "
                f"{violation}. Check segmentation.modalities, or set segmentation.model.window or "
                "pad_to to sizes that it was exported for"
            )
        stored = (getattr(self, name) for name in self._tensor_names)
        outputs = self.graph(batch.device, *stored, batch)
        return [output[:1] for output in outputs if isinstance(output, Tensor) and output.ndim]


def load_exported_network(path: StrPath) -> ExportedNetwork:
    """Read what `torch.export.save` wrote. Nothing in the file is unpickled or evaluated."""
    try:
        with users_code("it is damaged or unsupported"), zipfile.ZipFile(path) as archive:
            # torch stores the entries uncompressed, so this limits memory to the file's size.
            if sum(entry.file_size for entry in archive.infolist()) > Path(path).stat().st_size:
                raise InputError("its entries are compressed, which torch.export.save does not do")
            [root] = zipfile.Path(archive).iterdir()
            if not (root / "data/weights/model_weights_config.json").exists():
                raise InputError(
                    "its weights are pickled or compiled. Save it with torch.export.save, in torch "
                    "2.11 or later"
                )
            program = json.loads((root / "models/model.json").read_bytes())
            if (version := program["schema_version"]["major"]) != _SCHEMA_VERSION:
                raise InputError(f"its schema has version {version}; expected {_SCHEMA_VERSION}")
            return ExportedNetwork(program, dict(_read_tensors(root)))
    except InputError as error:
        raise InputError(f"{path}: this torch.export archive cannot be used: {error}") from error


def _read_tensors(root: zipfile.Path) -> Iterator[tuple[str, Tensor]]:
    for group in ("weights", "constants"):
        directory, storages = root / "data" / group, {}
        config = json.loads((directory / f"model_{group}_config.json").read_bytes())["config"]
        for name, entry in config.items():
            if entry["use_pickle"]:
                raise InputError(f"{name} is a pickled object, and loading it could run code")
            metadata, file_name = entry["tensor_meta"], entry["path_name"]
            if file_name not in storages:  # tied weights share a file
                content = bytearray((directory / file_name).read_bytes() or bytes(8))
                storages[file_name] = torch.frombuffer(content, dtype=DTYPES[metadata["dtype"]])
            sizes, strides = ([n["as_int"] for n in metadata[key]] for key in ("sizes", "strides"))
            offset = metadata["storage_offset"]["as_int"]
            yield name, storages[file_name].as_strided(sizes, strides, offset)
