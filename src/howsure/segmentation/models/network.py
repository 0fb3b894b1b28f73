"""The built-in U-Net, users' own networks, and their weights."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from torch import OutOfMemoryError, nn

from howsure.errors import InputError
from howsure.files import StrPath
from howsure.segmentation.models.user_modules import activate_directory, import_from_directory
from howsure.segmentation.models.weights import fill, read_checkpoint


def unet(modalities: int = 4, regions: int = 3) -> nn.Module:
    """A plain 3-D U-Net, five levels deep, with filter dropout after each hidden convolution."""
    from monai.networks.nets import UNet  # seconds to import, and users' networks may not need it

    net = UNet(3, modalities, regions, (16, 32, 64, 128, 256), (2,) * 4, norm="batch", dropout=0.05)
    # MONAI's own layers drop single voxels, which is another method.
    for name, layer in list(net.named_modules()):
        if isinstance(layer, nn.Dropout):
            net.set_submodule(name, nn.Dropout3d(layer.p))
    # Lesions are rare. Starting from "nothing here" spares training hundreds of steps.
    nn.init.constant_(net.get_parameter("model.2.conv.bias"), -4)
    return net


def build(
    factory: str | None, modalities: int, regions: int, arguments: Mapping[str, Any] | None = None
) -> nn.Module:
    """Call `factory` with its `arguments`. None is the U-Net."""
    if factory is None:
        return unet(modalities, regions)
    make = imported(factory, "factory")
    with users_code(f"model.factory {factory}"):
        net = make(**arguments or {})
    if not isinstance(net, nn.Module):
        raise InputError(f"model.factory {factory}: gave {type(net).__name__}, not an nn.Module")
    return net


def imported(reference: str, key: str) -> Callable[..., Any]:
    """The function that the config's `key` gives as file.py:function or module:function."""
    module, _, function = reference.rpartition(":")
    folder = Path()
    if module.endswith(".py"):
        folder, module = Path(module).expanduser().parent, Path(module).stem
    folder = folder.resolve()
    with users_code(f"model.{key} {reference}"):
        target = getattr(import_from_directory(folder, module), function)

    def call(*arguments: Any, **keywords: Any) -> Any:
        activate_directory(folder)  # the function may import when it is called
        return target(*arguments, **keywords)

    return call


@contextmanager
def users_code(what: str) -> Iterator[None]:
    """Whatever goes wrong in the block is a problem with `what`, and needs no traceback."""
    try:
        yield
    except (InputError, OutOfMemoryError):
        raise
    except Exception as error:
        cause: BaseException = error
        while cause.__cause__:  # MONAI wraps errors in "applying transform"
            cause = cause.__cause__
        message = " ".join(str(cause).split())[:400]
        raise InputError(f"{what}: {type(cause).__name__}: {message}") from error


def load_weights(net: nn.Module, path: StrPath, key: str | None = None) -> None:
    """Load a state dict or a checkpoint, which must fit exactly. No code in the file is run."""
    fill(net, read_checkpoint(path), path, key)
