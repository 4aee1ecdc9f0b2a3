"""The weights that a run starts from, and averaging the trained ones back toward them."""

import logging
from collections.abc import Sequence

import torch
from torch import Tensor

from trispectra_models.bundle import WEIGHTS, Bundle
from trispectra_training.errors import TrainingError
from trispectra_training.networks import Network, build_network
from trispectra_training.recipes.schema import Recipe
from trispectra_training.weights import load_into, read_weights, unfit

logger = logging.getLogger(__name__)


def start_network(
    recipe: Recipe, groups: Sequence[int], init: Bundle | None
) -> tuple[Network, dict[str, Tensor]]:
    """The network, and a copy of those of its weights that were learnt before this run."""
    settings = recipe.network
    if init:
        settings = settings.model_copy(update={"pretrained": False, "weights": None})
    torch.manual_seed(recipe.seed)
    network = build_network(settings, groups)
    whole = init is not None and _load(network, init, recipe.name)
    learnt = init or settings.pretrained or settings.weights
    return network, {
        name: tensor.clone()
        for name, tensor in network.state_dict().items()
        if learnt
        and tensor.is_floating_point()
        and (not name.startswith("objective.") if whole else ".backbone." in name)
    }


def average_with(network: Network, initial: dict[str, Tensor], share: float) -> None:
    """Training forgets what it never sees, and an average brings some back (Wortsman et al.)."""
    state = network.state_dict()
    for name, tensor in initial.items():
        state[name].lerp_(tensor.to(state[name].device), share)


def _load(network: Network, init: Bundle, name: str) -> bool:
    """Take the whole network or, if its heads differ, the trunks alone. True if it was whole."""
    if WEIGHTS not in init.manifest.files:
        raise TrainingError(f"--init: {init.label} was imported, and has no weights to train on")
    if not unfit(network, weights := read_weights(init.path / WEIGHTS)):
        network.load_state_dict(weights, strict=False)
        return True
    for key, stream in network.streams.items():
        prefix = f"encoders.{key}.backbone."
        load_into(stream.backbone, init.path / WEIGHTS, f"the trunk of {name}", prefix=prefix)
    logger.info(
        "The heads of %s are not those of %s, so only its trunk is taken.", init.label, name
    )
    return False
