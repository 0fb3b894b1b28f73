"""A quicker way to compute the last layer of a U-Net, which is half of its time on a CPU."""

import torch
from torch import Tensor, nn
from torch.nn import functional

_DOUBLING = {"kernel_size": 3, "stride": 2, "padding": 1, "output_padding": 1, "dilation": 1}
_PAIR = {2: torch.int32, 4: torch.int64}  # holds two numbers of so many bytes


def use_subpixel(net: nn.Module) -> None:
    """Change how `net` computes, but not what, nor its weights."""
    for layer in net.modules():
        if (
            type(layer) is nn.ConvTranspose3d
            and layer.out_channels <= 4
            and layer.groups == 1
            and all(getattr(layer, name) == (value,) * 3 for name, value in _DOUBLING.items())
        ):
            layer.__class__ = SubPixel


class SubPixel(nn.ConvTranspose3d):
    """A transposed convolution that doubles each side, as an ordinary one and a shuffle.

    Along an axis, out[2i] = w[1]·x[i] and out[2i + 1] = w[2]·x[i] + w[0]·x[i + 1]. So the eight
    voxels that each input voxel becomes are channels of one 2 × 2 × 2 convolution. Processors
    compute 16 channels at once, and three regions alone would leave most of that idle.
    """

    def forward(self, input: Tensor, output_size: list[int] | None = None) -> Tensor:
        if torch.is_grad_enabled() or output_size or input.ndim != 5:
            return super().forward(input, output_size)
        inputs, outputs = self.weight.shape[:2]
        spare = outputs % 2 * 8  # channels, to fill the last 16
        # Padded with a 0 and reversed, the taps are w[2], w[1], w[0], 0: by input, then by parity.
        taps = functional.pad(self.weight, (1, 0) * 3).flip(2, 3, 4)
        taps = taps.reshape(inputs, outputs, *(2,) * 6).flip(3, 5, 7)
        kernel = taps.permute(1, 3, 5, 7, 0, 2, 4, 6).reshape(8 * outputs, inputs, 2, 2, 2)
        kernel = functional.pad(kernel, (0,) * 9 + (spare,))
        bias = self.bias
        if bias is not None:
            bias = functional.pad(bias.repeat_interleave(8), (0, spare))
        eights = functional.conv3d(input, kernel, bias, padding=1).movedim(1, -1).contiguous()
        # Two neighbours along z stay together, so they move as one number.
        pairs = eights[:, 1:, 1:, 1:, : 8 * outputs].view(_PAIR[eights.element_size()])
        shuffled = pairs.unflatten(-1, (outputs, 2, 2)).permute(0, 4, 1, 5, 2, 6, 3)
        doubled = (len(input), outputs, *(2 * side for side in input.shape[2:]))
        return shuffled.contiguous().view(-1).view(eights.dtype).view(doubled)
