"""Signs from which a linear map rebuilds some centred rows well. R-GAE starts from them."""

import torch
from torch import Tensor

ROUNDS = 10

BLOCK = 32
"""Bits whose flips reach the other bits in one matrix product."""


def axes_for(rows: Tensor, count: int) -> Tensor:
    """Iterative quantisation: turn the main axes, so that the rows lie near the corners of a cube."""
    main = torch.linalg.eigh(rows.T @ rows).eigenvectors[:, -count:]
    projected, wanted = rows @ main, torch.randn(main.shape[1], count)
    for _ in range(ROUNDS):
        left, _, right = torch.linalg.svd(wanted, full_matrices=False)
        wanted = projected.T @ signs_of(projected @ (turn := left @ right))
    axes: Tensor = main @ turn
    return axes


def signs_of(values: Tensor) -> Tensor:
    """Zero counts as negative."""
    return 2.0 * (values > 0) - 1


def map_back(signs: Tensor, rows: Tensor) -> Tensor:
    """By least squares, with a slight ridge."""
    back: Tensor = torch.linalg.solve(signs.T @ signs + torch.eye(signs.shape[1]), signs.T @ rows)
    return back


def flipped(signs: Tensor, back: Tensor, rows: Tensor) -> Tensor:
    """Each bit in turn takes the sign that brings `signs @ back` nearest to the rows."""
    overlaps, bits = back @ back.T, signs.T.contiguous().clone()
    pulls = back @ rows.T - overlaps @ bits
    for start in range(0, len(bits), BLOCK):
        block = slice(start, start + BLOCK)
        before, near = bits[block].clone(), pulls[block].clone()
        for at in range(start, start + len(before)):
            best = signs_of(near[at - start] + overlaps[at, at] * bits[at])
            near.addr_(overlaps[block, at], bits[at] - best)
            bits[at] = best
        pulls.addmm_(overlaps[:, block], before - bits[block])
    return bits.T


def improved(signs: Tensor, rows: Tensor) -> Tensor:
    """Fit the map and the signs in turn."""
    for _ in range(ROUNDS):
        signs = flipped(signs, map_back(signs, rows), rows)
    return signs
