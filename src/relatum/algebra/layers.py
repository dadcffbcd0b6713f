"""Layers that networks share."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class BatchNorm(nn.BatchNorm1d):
    """Over the second dimension of any tensor. A batch of one has no spread, and uses the running figures."""

    def forward(self, input: Tensor) -> Tensor:
        learns = self.training and len(input) > 1
        return F.batch_norm(input, self.running_mean, self.running_var, self.weight, self.bias, learns)


class Centred(nn.Module):
    """Each row less its mean, in float32."""

    def forward(self, rows: Tensor) -> Tensor:
        rows = rows.float()
        return rows - rows.mean(1, keepdim=True)


class Dense(nn.Module):
    """`rows @ weight`. At the start it keeps the size of a coordinate."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(inputs, outputs) * inputs**-0.5)

    def forward(self, rows: Tensor) -> Tensor:
        return rows @ self.weight


class Filters(nn.Module):
    """Square filters over images of one channel, without padding.

    It multiplies bands of rows by a matrix of the shifted filters. PyTorch's convolution is made for many channels, and
    its gradient takes three times as long here.
    """

    def __init__(self, count: int, side: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(count, 1, side, side).uniform_(-1 / side, 1 / side))

    def forward(self, images: Tensor) -> Tensor:
        """From (images, height, width) to (images, filters, height, width)."""
        count, _, side, _ = self.weight.shape
        height, width = (length - side + 1 for length in images.shape[1:])
        shifted = torch.cat([F.pad(self.weight, (at, width - 1 - at)) for at in range(width)], 1)
        bands = torch.cat([images[:, at : at + height] for at in range(side)], 2)
        maps = bands @ shifted.view(count * width, -1).T
        return maps.view(len(images), height, count, width).transpose(1, 2).contiguous()


class Dropout(nn.Module):
    """Draws a byte for each number, so the share is rounded to 256ths. PyTorch's is several times slower on a CPU."""

    def __init__(self, share: float) -> None:
        super().__init__()
        self.cut = round(256 * share)

    def forward(self, input: Tensor) -> Tensor:
        if not (self.training and self.cut):
            return input
        words = input.new_empty(-(-input.numel() // 8), dtype=torch.int64).random_(-(2**63), None)
        kept = words.view(torch.uint8)[: input.numel()].view(input.shape).ge_(self.cut)
        return input * kept.to(input.dtype).mul_(256 / (256 - self.cut))
