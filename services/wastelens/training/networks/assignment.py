"""Task-aligned assignment: each item is learnt by the cells that already see it best."""

from typing import NamedTuple

import torch
from torch import Tensor

_CELLS_PER_ITEM = 10


class Positives(NamedTuple):
    """One entry for each cell that has an item."""

    images: Tensor
    cells: Tensor
    items: Tensor
    iou: Tensor
    # The cell's alignment, as a share of the best among its item's cells.
    standing: Tensor
    item_best_iou: Tensor


def best_aligned(images: Tensor, items: Tensor, alignment: Tensor, iou: Tensor) -> Positives:
    """`alignment` and `iou` are (n, cells), for the n pairs in `images` and `items`."""
    cell_count = iou.shape[1]
    alignment, cells = alignment.topk(_CELLS_PER_ITEM)  # (n, k)
    iou = iou.gather(1, cells) * (alignment > 0)

    # A cell that several items want goes to the one that it fits best.
    wanted, slots = torch.unique(images[:, None] * cell_count + cells, return_inverse=True)
    best = iou.new_zeros(len(wanted)).scatter_reduce_(0, slots.flatten(), iou.flatten(), "amax")
    won = (iou > 0) & (iou >= best[slots])
    alignment, iou = alignment * won, iou * won
    standing = alignment / alignment.amax(1, keepdim=True).clamp(min=1e-30)
    rows = won.nonzero(as_tuple=True)[0]
    return Positives(
        images[rows], cells[won], items[rows], iou[won], standing[won], iou.amax(1)[rows]
    )
