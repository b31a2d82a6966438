"""The adversarial losses, and the augmentation that both players see through."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import relu, softplus

PENALTY_WEIGHT = 10.0


def discriminator_loss(objective: str, real: Tensor, fake: Tensor) -> Tensor:
    if objective == "hinge":
        return relu(1 - real).mean() + relu(1 + fake).mean()
    if objective == "wgan_gp":
        return fake.mean() - real.mean()
    if objective == "lsgan":
        return ((real - 1).square().mean() + fake.square().mean()) / 2
    return softplus(-real).mean() + softplus(fake).mean()


def generator_loss(objective: str, fake: Tensor) -> Tensor:
    if objective in ("hinge", "wgan_gp"):
        return -fake.mean()
    if objective == "lsgan":
        return (fake - 1).square().mean() / 2
    return softplus(-fake).mean()


def gradient_penalty(critic: Callable[[Tensor], Tensor], real: Tensor, fake: Tensor) -> Tensor:
    """Holds the critic near the Lipschitz bound that the Wasserstein distance needs."""
    between = real.lerp(fake, torch.rand_like(real[:, :1, :1, :1])).requires_grad_()
    (slopes,) = torch.autograd.grad(critic(between).sum(), between, create_graph=True)
    return (torch.linalg.vector_norm(slopes.flatten(1), dim=1) - 1).square().mean()  # type: ignore[no-any-return]


def differentiably_augmented(pictures: Tensor) -> Tensor:
    """Colour, shift and cut-out, so that a discriminator cannot learn a small set by heart."""
    count, _, side, _ = pictures.shape

    def draw(low: float, high: float) -> Tensor:
        return torch.empty(count, 1, 1, 1, device=pictures.device).uniform_(low, high)

    # In channels-last order these steps go three values at a time, which is slow.
    pictures = pictures.contiguous() + draw(-0.3, 0.3)
    pictures = pictures.mean(1, keepdim=True).lerp(pictures, draw(0.4, 1.6))
    pictures = pictures.mean((1, 2, 3), keepdim=True).lerp(pictures, draw(0.6, 1.4))
    reach = side // 8
    padded = torch.nn.functional.pad(pictures, (reach,) * 4)
    corners = torch.randint(2 * reach + 1, (count, 2)).tolist()
    pictures = torch.stack(
        [
            one[:, y : y + side, x : x + side]
            for one, (y, x) in zip(padded.unbind(), corners, strict=True)
        ]
    )
    places = torch.arange(side, device=pictures.device)
    rows, columns = ((p - draw(0, side)).abs() > side / 5 for p in (places[:, None], places))
    return pictures * (rows | columns).float()
