"""A run's stages. Each has its own crop size and augmentation."""

from typing import NamedTuple

from trispectra_training.recipes.schema import Recipe


class Stage(NamedTuple):
    recipe: Recipe
    start: int
    end: int
    drop_tokens: float = 0


def first_recipe(recipe: Recipe) -> Recipe:
    """The recipe as it runs at first."""
    if (draft := recipe.draft) is None:
        return recipe
    height, width = (round(side / draft.shrink) for side in recipe.network.size)
    network = recipe.network.model_copy(update={"height": height, "width": width})
    return recipe.model_copy(update={"network": network, "augment": draft.augment})


def plan_stages(recipe: Recipe, steps: int) -> list[Stage]:
    switch = min(round(recipe.draft.share * steps), steps - 1) if recipe.draft else 0
    dropped = recipe.draft.drop_tokens if recipe.draft else 0
    stages = [Stage(first_recipe(recipe), 0, switch, dropped), Stage(recipe, switch, steps)]
    return [stage for stage in stages if stage.start < stage.end]
