"""The three networks, and the parts that they share."""

from collections.abc import Sequence

from trispectra_training.networks.default import DefaultNetwork
from trispectra_training.networks.hetero_center import HeteroCenterNetwork
from trispectra_training.networks.network import Network
from trispectra_training.networks.pfnet import PFNet
from trispectra_training.recipes.schema import DefaultSettings, HeteroCenterSettings, PFNetSettings

__all__ = ["Network", "build_network"]


def build_network(
    settings: DefaultSettings | PFNetSettings | HeteroCenterSettings, groups: Sequence[int]
) -> Network:
    """`groups` has an entry for each identity: see `Source.group`."""
    match settings:
        case DefaultSettings():
            return DefaultNetwork(settings, groups)
        case PFNetSettings():
            return PFNet(settings, len(groups))
        case HeteroCenterSettings():
            return HeteroCenterNetwork(settings, len(groups))
