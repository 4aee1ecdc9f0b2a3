"""Recipes: the built-in ones beside this file, users' TOML files, and overrides of either."""

import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from trispectra_models.bundle import Bundle
from trispectra_models.errors import describe
from trispectra_training.errors import RecipeError
from trispectra_training.recipes.schema import DefaultSettings, Recipe

BUILT_IN = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.toml"))}


def load_recipe(name: str, overrides: Sequence[str] = (), init: Bundle | None = None) -> Recipe:
    """Read a built-in recipe or a file, then apply overrides such as `network.attention=false`.

    A recipe that names no kind of network takes the network and the optimiser of `init`.
    """
    settings = _read(name)
    if "kind" not in settings.get("network", {}):
        if init is None or not init.manifest.training.recipe:
            raise RecipeError(
                f"recipe {name} has no network.kind, so it needs a trained bundle to start from, "
                "as in --init default"
            )
        settings = _merge(_inherited(init.manifest.training.recipe), settings)
    for override in overrides:
        settings = _merge(settings, _parse_override(override))
    try:
        return Recipe.model_validate(settings)
    except ValidationError as error:
        raise RecipeError(f"recipe {name}: {describe(error.errors())}") from None


def _read(name: str) -> dict[str, Any]:
    path = BUILT_IN.get(name, Path(name))
    if not path.is_file():
        raise RecipeError(f"{name} is neither a file nor a built-in recipe ({', '.join(BUILT_IN)})")
    try:
        settings = {"name": path.stem} | tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise RecipeError(f"recipe {name} is not valid TOML in UTF-8: {error}") from None
    base = settings.pop("base", None)
    if base is None:
        return settings
    if str(base) not in BUILT_IN:
        raise RecipeError(f"recipe {name}: base must be one of {', '.join(BUILT_IN)}")
    return _merge(_read(base), settings)


def _inherited(recipe: dict[str, Any]) -> dict[str, Any]:
    """A bundle keeps the recipe of its day, which may have settings that have gone since."""
    network = recipe["network"]
    known = DefaultSettings.model_fields if network["kind"] == "default" else network
    kept = {key: value for key, value in network.items() if key in known}
    return {"network": kept, "optimiser": recipe["optimiser"]}


def _parse_override(override: str) -> dict[str, Any]:
    key, _, value = override.partition("=")
    # The shell strips the quotes that TOML wants around a string.
    for line in (override, f"{key}='{value.strip()}'") if value else ():
        try:
            return tomllib.loads(line)
        except tomllib.TOMLDecodeError:
            continue
    raise RecipeError(f"--set {override}: expected SECTION.KEY=VALUE, such as schedule.steps=500")


def _merge(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """Sections merge key by key; a value inside a section is replaced whole."""
    merged = base | changes
    for key, section in changes.items():
        if isinstance(section, dict) and isinstance(base.get(key), dict):
            merged[key] = base[key] | section
    return merged
