"""The three networks, and the parts that they share."""

from trispectra_training.networks.default import DefaultNetwork
from trispectra_training.networks.hetero_center import HeteroCenterNetwork
from trispectra_training.networks.network import Network
from trispectra_training.networks.pfnet import PFNet
from trispectra_training.recipes.schema import DefaultSettings, HeteroCenterSettings, PFNetSettings

__all__ = ["Network", "build_network"]


def build_network(
    settings: DefaultSettings | PFNetSettings | HeteroCenterSettings, identities: int
) -> Network:
    match settings:
        case DefaultSettings():
            return DefaultNetwork(settings, identities)
        case PFNetSettings():
            return PFNet(settings, identities)
        case HeteroCenterSettings():
            return HeteroCenterNetwork(settings, identities)
