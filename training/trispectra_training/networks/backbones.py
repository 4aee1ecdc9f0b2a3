"""Trunks by name: OSNet, or one of timm's CNNs or plain vision transformers."""

from collections.abc import Mapping

import timm
from timm.models.vision_transformer import VisionTransformer
from torch import nn

from trispectra_training.errors import RecipeError
from trispectra_training.networks.convolutional import Convolutional
from trispectra_training.networks.osnet import WIDTHS, OSNet
from trispectra_training.networks.transformer import Transformer
from trispectra_training.networks.trunk import Backbone
from trispectra_training.recipes.schema import NetworkSettings
from trispectra_training.weights import load_into


def build_backbone(settings: NetworkSettings, non_local: Mapping[str, int] = {}) -> Backbone:
    name, trunk = settings.backbone, _create(settings)
    if settings.weights:
        load_into(trunk, settings.weights, f"the backbone {name}")
    if not isinstance(trunk, VisionTransformer):
        return Convolutional(trunk, settings, non_local)
    if any(non_local.values()):
        raise RecipeError(f"every block of {name} is non-local already; set network.non_local={{}}")
    return Transformer(name, trunk, settings.size)


def _create(settings: NetworkSettings) -> nn.Module:
    name, download = settings.backbone, settings.pretrained and not settings.weights
    if name in WIDTHS:
        if download:
            raise RecipeError(
                f"{name} has no weights to download: set network.weights to a file, "
                "or network.pretrained to false"
            )
        return OSNet(WIDTHS[name])
    if not timm.is_model(name):
        raise RecipeError(
            f"unknown backbone {name}: use {', '.join(WIDTHS)} or a timm model such as "
            "resnet50, mobilenetv2_100 or vit_small_patch14_dinov2"
        )
    attends = timm.models.is_model_in_modules(name, ["vision_transformer"])
    try:
        return timm.create_model(
            name, pretrained=download, num_classes=0, img_size=settings.size if attends else None
        )
    except Exception as error:  # The hub's client raises errors of many unrelated types.
        raise RecipeError(
            f"cannot get the weights of {name} ({error}); set network.weights to a local file"
        ) from None
