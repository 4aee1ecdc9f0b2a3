"""A vision transformer as a trunk."""

import torch
from timm.models.vision_transformer import VisionTransformer
from torch import Tensor, nn

from trispectra_training.errors import RecipeError
from trispectra_training.networks.trunk import Backbone, Maps


class Transformer(Backbone):
    """Its patch tokens make the feature map, and its class token describes the whole crop."""

    def __init__(self, name: str, trunk: VisionTransformer, size: tuple[int, int]) -> None:
        super().__init__(trunk, trunk.num_features)
        self._rows, self._columns = self.trunk.patch_embed.grid_size
        patch = self.trunk.patch_embed.patch_size
        if size[0] % patch[0] or size[1] % patch[1]:
            raise RecipeError(
                f"backbone {name} needs a height and width that its {patch[0]} px patches fill"
            )
        self._kept_columns = self._columns
        for block in self.trunk.blocks:
            # With so few tokens, the CPU's fused kernel takes four times as long as plain products.
            block.attn.fused_attn = False

    def forward(self, images: Tensor) -> Maps:
        trunk, prefix = self.trunk, self.trunk.num_prefix_tokens
        tokens = trunk._pos_embed(trunk.patch_embed(images))
        if self.training and self._kept_columns < self._columns:
            tokens = torch.cat([tokens[:, :prefix], self._thinned(tokens[:, prefix:])], 1)
        tokens = trunk.norm(trunk.blocks(trunk.norm_pre(tokens)))
        maps = tokens[:, prefix:].unflatten(1, (self._rows, -1)).permute(0, 3, 1, 2)
        return Maps(maps, tokens[:, 0] if prefix else None)

    def drop_tokens(self, share: float) -> None:
        self._kept_columns = max(1, round(self._columns * (1 - share)))

    def stages(self) -> list[list[nn.Parameter]]:
        """The patch embedding, and then each block."""
        blocks = [list(block.parameters()) for block in self.trunk.blocks]
        blocks[-1] += self.trunk.norm.parameters()
        later = {id(each) for block in blocks for each in block}
        return [[each for each in self.parameters() if id(each) not in later], *blocks]

    def _thinned(self, patches: Tensor) -> Tensor:
        """Every row loses equally many, so a map remains. The sides, mostly scenery, lose most."""
        grid = torch.unflatten(patches, 1, (self._rows, self._columns))
        aside = torch.linspace(-1, 1, self._columns, device=grid.device).abs()
        order = (torch.rand(grid.shape[:3], device=grid.device) + 0.4 * aside).argsort(2)
        kept = order[..., : self._kept_columns].sort(2).values
        return grid.take_along_dim(kept[..., None], 2).flatten(1, 2)
