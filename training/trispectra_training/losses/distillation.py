"""Learning a teacher's blocks."""

from torch import Tensor
from torch.nn import functional

_TEMPERATURE = 0.1


def distillation(block: Tensor, targets: Tensor) -> Tensor:
    """Point each row as the teacher does, and rank the batch's other rows as the teacher does.

    It is a sum over rows. One whose target is zero is left out.
    """
    taught = targets.any(1)
    units, targets = functional.normalize(block[taught]), functional.normalize(targets[taught])
    found, wanted = ((each @ targets.T / _TEMPERATURE).log_softmax(1) for each in (units, targets))
    ranking = functional.kl_div(found, wanted, reduction="sum", log_target=True)
    return (1 - (units * targets).sum(1)).sum() + 0.25 * ranking
