"""Linear maps that are fitted to features in one go."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

_WHITENING, _DAMPING = 0.12, 0.2


def principal_components(groups: Sequence[Tensor], count: int) -> Tensor:
    """[count, D], slightly whitened, so that the first few do not drown the rest.

    Each group is centred apart: what sets one data set off from another is not about a person.
    """
    centred = torch.cat([each - each.mean(0) for each in groups])
    variances, directions = (each.flip(-1) for each in torch.linalg.eigh(centred.T @ centred))
    # With few rows, most directions have no variance to go by.
    gains = (variances / variances.mean()).clamp(min=0.1) ** -_WHITENING
    components = (directions * gains).T[:count]
    return functional.pad(components, (0, 0, 0, count - len(components)))


def damping(gaps: Tensor) -> Tensor:
    """The symmetric map that shrinks each direction by how much the rows of `gaps` lie along it."""
    sizes, directions = torch.linalg.eigh(gaps.T @ gaps)
    kept = (1 + _DAMPING * sizes.clamp(min=0) / sizes.mean().clamp(min=1e-9)) ** -0.5
    damper: Tensor = directions * kept @ directions.T
    return damper


def separating_direction(people: Tensor, scenery: Tensor) -> Tensor:
    """The weights of a regularised logistic regression in which both classes count equally."""
    weights = people.new_zeros(people.shape[1], requires_grad=True)
    bias = people.new_zeros((), requires_grad=True)
    optimiser = torch.optim.LBFGS([weights, bias], max_iter=100, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimiser.zero_grad()
        missed = functional.softplus(-(people @ weights + bias)).mean()
        total = missed + functional.softplus(scenery @ weights + bias).mean()
        total = total + 0.003 * weights.square().sum()
        torch.autograd.backward(total)
        return total

    optimiser.step(loss)  # type: ignore[no-untyped-call]
    return weights.detach()
