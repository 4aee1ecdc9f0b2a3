"""Making a network indifferent to whether thermal is shown white-hot or black-hot."""

import torch
from torch import Tensor

from trispectra_models.modalities import MODALITIES
from trispectra_training.hardware import full_precision

_DOUBT = 4.0
"""In training, the noise on the contrast, in grey levels."""


def polarity(rows: Tensor, modality: Tensor, *, doubts: bool) -> Tensor:
    """-1 for each thermal crop of [N, H, 3 W] whose middle is darker than its sides, or else 1.

    Multiplied by that, a crop and its negative become the same picture. A person who is about as
    warm as the scene may come out either way, so training, which `doubts`, shows both.
    """
    across = torch.linspace(-1, 1, rows.shape[2], device=rows.device)
    with full_precision(rows):
        middle = torch.cos(across * torch.pi)
        contrast = (rows.mean(1) * (middle - middle.mean())).mean(1)
    if doubts:
        contrast = contrast + _DOUBT * torch.randn_like(contrast)
    return torch.where((modality == MODALITIES.index("ti")) & (contrast < 0), -1.0, 1.0)
