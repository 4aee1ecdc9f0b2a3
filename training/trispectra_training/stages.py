"""A run's stages. Each has its own crop size, augmentation and cycle of the learning rate."""

from typing import NamedTuple

from trispectra_training.recipes.schema import Recipe


class Stage(NamedTuple):
    recipe: Recipe
    start: int
    end: int
    rate: float = 1
    """The share of the recipe's rate at which this stage peaks."""


def plan_stages(recipe: Recipe, steps: int) -> list[Stage]:
    draft = recipe.draft
    if draft is None or not (switch := min(round(draft.share * steps), steps - 1)):
        return [Stage(recipe, 0, steps)]
    height, width = (round(side / draft.shrink) for side in recipe.network.size)
    network = recipe.network.model_copy(update={"height": height, "width": width})
    small = recipe.model_copy(update={"network": network, "augment": draft.augment})
    return [Stage(small, 0, switch), Stage(recipe, switch, steps, draft.rate_after)]
