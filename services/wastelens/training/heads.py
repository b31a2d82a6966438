"""A member's head, trained on cached features."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from wastelens.training.features import GRADE_PAIRS, Features
from wastelens.vision.arrays import Floats

_WIDTH = 512
_STEPS = 1200
_BATCH_SIZE = 256
_SMOOTHING = 0.05
_GRADE_WEIGHT = 0.3
_BLEND, _RENDER_BLEND = 0.3, 0.6
_SAME_CATEGORY = torch.tensor([[a == b for a, _ in GRADE_PAIRS] for b, _ in GRADE_PAIRS]).float()


class Head(nn.Module):
    mean: Tensor
    std: Tensor

    def __init__(self, vectors: Tensor, label_count: int) -> None:
        super().__init__()
        self.register_buffer("mean", vectors.mean(0))
        # Part of a shared scale keeps nearly constant features from being blown up.
        self.register_buffer("std", (vectors.var(0) + 0.2 * vectors.var(0).mean()).sqrt())
        self.hidden = nn.Sequential(
            nn.Dropout(0.3), nn.Linear(vectors.shape[1], _WIDTH), nn.GELU(), nn.Dropout(0.3)
        )
        self.categories = nn.Linear(_WIDTH, label_count)
        self.grades = nn.Linear(_WIDTH, len(GRADE_PAIRS))

    def logits(self, vectors: Tensor) -> tuple[Tensor, Tensor]:
        hidden = self.hidden((vectors - self.mean) / self.std)
        return self.categories(hidden), self.grades(hidden)

    def forward(self, vectors: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Unit features for teaching, and the chances of each category and each grade."""
        categories, grades = self.logits(vectors)
        features = functional.normalize((vectors - self.mean) / self.std)
        return features, categories.softmax(1), grades.softmax(1)

    @torch.no_grad()
    def answer(self, vectors: Floats) -> tuple[Floats, ...]:
        return tuple(output.numpy() for output in self(torch.from_numpy(vectors)))


def _log_share(log_chances: Tensor, allowed: Tensor) -> Tensor:
    return log_chances.masked_fill(~allowed, -1e4).logsumexp(1)


def train_head(
    features: Features,
    columns: slice,
    rendered: Sequence[int] = (),
    seed: int = 0,
    steps: int | None = None,
) -> Head:
    """`rendered` lists the labels whose crops are drawn and not photographed."""
    torch.manual_seed(seed)
    steps = steps or _STEPS
    vectors = torch.from_numpy(np.ascontiguousarray(features.vectors[:, columns]))
    categories, grades = torch.from_numpy(features.categories), torch.from_numpy(features.grades)
    rival_grades = grades.float() @ _SAME_CATEGORY > 0
    # Rare categories are drawn more often, but not so often that they are guessed.
    shares = categories / categories.sum(1, keepdim=True)
    draw_weights = (shares @ shares.sum(0)) ** -0.5
    # Blending in another crop's features stands in for another backdrop or camera. Renders get
    # more of it, so that their class reaches out towards real photos.
    max_blend = torch.where(categories[:, list(rendered)].any(1), _RENDER_BLEND, _BLEND)[:, None]
    head = Head(vectors, categories.shape[1])
    optimiser = torch.optim.AdamW(head.parameters(), weight_decay=0.1, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 2e-3, steps, pct_start=0.1)
    for rows in torch.multinomial(draw_weights, steps * _BATCH_SIZE, True).view(steps, -1):
        blend = torch.rand(len(rows), 1) * max_blend[rows]
        stranger = vectors[torch.randint(len(vectors), rows.shape)]
        category_logits, grade_logits = head.logits(vectors[rows].lerp(stranger, blend))
        log_chances = category_logits.log_softmax(1)
        fit = (1 - _SMOOTHING) * _log_share(
            log_chances, categories[rows]
        ) + _SMOOTHING * log_chances.mean(1)
        # Among the grades of the item's own category; 0 for an item with no grade.
        grade_fit = _log_share(grade_logits, grades[rows]) - _log_share(
            grade_logits, rival_grades[rows]
        )
        grade_fit = grade_fit.sum() / grades[rows].any(1).sum().clamp(min=1)
        optimiser.zero_grad()
        (-fit.mean() - _GRADE_WEIGHT * grade_fit).backward()  # type: ignore[no-untyped-call]
        optimiser.step()
        schedule.step()
    return head.eval()
