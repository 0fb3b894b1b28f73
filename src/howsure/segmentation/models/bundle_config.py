"""Reading a MONAI bundle's config as data.

A config is a program: MONAI evaluates each `$` expression and calls each `_target_`. Unless the
user trusts it, only the network, the preprocessing and the inferer are read, only the classes
below are made, and only from plain values.
"""

import ast
import re
from pathlib import Path
from typing import Any

from howsure.config_files import read_yaml
from howsure.errors import InputError
from howsure.files import read_json

_NETWORKS = """AttentionUnet BasicUNet BasicUNetPlusPlus DynUNet HighResNet MedNeXt SegResNet
    SegResNetDS SegResNetVAE SwinUNETR UNet UNETR VNet"""
_SPATIAL = """CenterSpatialCropd CropForegroundd DivisiblePadd Orientationd Resized
    ResizeWithPadOrCropd Spacingd SpatialPadd"""
_INTENSITY = """AdjustContrastd CastToTyped ClipIntensityPercentilesd GaussianSmoothd
    NormalizeIntensityd ScaleIntensityd ScaleIntensityRanged ScaleIntensityRangePercentilesd
    ThresholdIntensityd"""
_INFERERS = "SimpleInferer SliceInferer SlidingWindowInferer SlidingWindowInfererAdapt"
# howsure reads the scans, and chooses the device.
_READERS = (
    "AddChanneld AsChannelFirstd EnsureChannelFirstd EnsureTyped LoadImaged ToDeviced ToTensord"
)
_IGNORED = {"_desc_", "_disabled_", "_requires_", "device", "sw_device", "progress"}
_REFERENCE = r"@(\w+(?:(?:::|#)\w+)*)"


def find(root: Path) -> Path | None:
    paths = (root / f"configs/inference.{ending}" for ending in ("json", "yaml", "yml"))
    return next(filter(Path.is_file, paths), None)


class BundleConfig:
    def __init__(self, root: Path, trusted: bool) -> None:
        path = find(root)
        assert path
        self.root, self.path, self.trusted = root, path, trusted
        self.metadata = root / "configs/metadata.json"
        self._config = read_json(path) if path.suffix == ".json" else read_yaml(path)

    def parts(self) -> dict[str, Any]:
        """The network, the transforms, the inferer, and the key of the image."""
        steps = self._steps(self._config["preprocessing"])
        keys = self._plain(steps[0]["keys"])
        if any(self._plain(step.get("reverse_indexing")) for step in steps):
            raise InputError(f"{self.path}: reverse_indexing is not supported")
        inferer = self._config.get("inferer", {"_target_": "SimpleInferer"})
        return {
            "key": keys if isinstance(keys, str) else keys[0],
            "network": self._part(self._config.get("network", "@network_def"), _NETWORKS),
            "transforms": [
                self._part(step, f"{_SPATIAL} {_INTENSITY}")
                for step in steps
                if _name(step) not in _READERS.split()
            ],
            "inferer": self._part(inferer, _INFERERS),
        }

    def activation(self) -> str | None:
        """What the postprocessing applies first. None of it is run."""
        try:
            steps = self._steps(self._config.get("postprocessing", []))
        except InputError:  # built by code, so the user has to say
            return None
        for step in steps:
            if _name(step) in ("Activationsd", "AsDiscreted"):
                if self._plain(step.get("sigmoid")) in (True, [True]):
                    return "sigmoid"
                if self._plain(step.get("softmax") or step.get("argmax")) in (True, [True]):
                    return "softmax"
        return None

    def channels(self) -> tuple[list[str] | None, list[str] | None]:
        """The names that the metadata gives to the inputs and the outputs."""
        about = read_json(self.metadata) if self.metadata.is_file() else {}
        formats = about.get("network_data_format", {})
        image, *_ = (formats.get("inputs") or {"": {}}).values()
        prediction, *_ = (formats.get("outputs") or {"": {}}).values()
        inputs, outputs = (
            [names[key] for key in sorted(names, key=int)]
            for names in (image.get("channel_def", {}), prediction.get("channel_def", {}))
        )
        if len(inputs) < 2 and str(image.get("modality")).upper() == "CT":
            inputs = ["ct"]
        return inputs or None, outputs or None

    def weights(self) -> Path:
        """The one file under models/ that the config names, or else models/model.pt."""
        named = set(re.findall(r"models/([\w.-]+\.pth?)\b", self.path.read_text("utf-8")))
        return self.root / "models" / (named.pop() if len(named) == 1 else "model.pt")

    def _steps(self, node: Any) -> list[dict[str, Any]]:
        """The transforms of a Compose, or of a list, in order."""
        node = self._followed(node)
        if isinstance(node, list):
            return [step for item in node for step in self._steps(item)]
        if isinstance(node, str):
            if re.fullmatch(rf"\${_REFERENCE}(\s*\+\s*{_REFERENCE})+", node):
                return self._steps([f"@{name}" for name in re.findall(_REFERENCE, node)])
            raise InputError(f"{self.path}: list the transforms one by one, not as `{node[:80]}`")
        disabled = self._plain(node.get("_disabled_", False))
        if str(disabled).lower() == "true":
            return []
        return self._steps(node["transforms"]) if _name(node) == "Compose" else [node]

    def _part(self, node: Any, known: str) -> Any:
        node = self._followed(node)
        if self.trusted:
            return node
        if not isinstance(node, dict):
            raise self._code(node)
        if _name(node) not in known.split() or "_mode_" in node:
            raise self._code(node["_target_"])
        given = {key: node[key] for key in node if key not in {*_IGNORED, "_target_"}}
        return {"_target_": _name(node), **self._plain(given)}

    def _followed(self, node: Any) -> Any:
        """What a reference such as @a::b, %a or $@a.to(@device) points to."""
        for _ in range(50):
            text = re.sub(r"^%", "@", node) if isinstance(node, str) else ""
            if not (match := re.fullmatch(rf"\$?{_REFERENCE}(\.to\(@device\))?", text)):
                return node
            node = self._config
            for key in re.split("::|#", match[1]):
                node = node[int(key) if isinstance(node, list) else key]
        raise InputError(f"{self.path}: its references go round in a circle")

    def _plain(self, node: Any, depth: int = 0) -> Any:
        """A value with its references followed. Code is refused or, if trusted, left as it is."""
        if depth > 20:
            raise InputError(f"{self.path}: its references go round in a circle")
        node = self._followed(node)
        if isinstance(node, list):
            return [self._plain(item, depth + 1) for item in node]
        if isinstance(node, dict):
            if "_target_" in node and not self.trusted:
                raise self._code(node["_target_"])
            return {key: self._plain(value, depth + 1) for key, value in node.items()}
        if not isinstance(node, str) or not node.startswith(("$", "%", "@")):
            return node
        if match := re.fullmatch(r"\$(?:torch|numpy|np)\.(float(?:16|32|64))", node):
            return match[1]
        literal = re.sub(_REFERENCE, lambda m: repr(self._plain(m[0], depth + 1)), node[1:])
        try:
            return ast.literal_eval(literal)
        except (ValueError, SyntaxError):
            if self.trusted:
                return node
            raise self._code(node) from None

    def _code(self, text: Any) -> InputError:
        return InputError(
            f"{self.path}: `{str(text)[:80]}` would run code from the bundle. If you trust it as "
            "you would any program, set segmentation.model.trust_code to true"
        )


def orientation(transforms: list[dict[str, Any]]) -> str | None:
    """The one that the bundle turns scans to, if it does so before it treats any axis apart."""
    first = next((step for step in transforms if _name(step) not in _INTENSITY.split()), None)
    codes = first.get("axcodes") if first and _name(first) == "Orientationd" else None
    return codes if isinstance(codes, str) and re.fullmatch("[LRPAIS]{3}", codes) else None


def _name(node: dict[str, Any]) -> str:
    """A class of MONAI's by its usual name: UNet for monai.networks.nets.Unet."""
    name = re.sub(r"^monai\.(\w+\.)*", "", node["_target_"])
    return re.sub(r"(?<=[a-z])(D|Dict)$", "d", name).replace("Unet", "UNet", name == "Unet")
