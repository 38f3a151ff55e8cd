"""Build hook: ships the recipes in agents/ inside the wheel, so that they work by name."""

from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class ShipRecipes(BuildHookInterface):
    def initialize(self, version, build_data):
        # An editable install reads agents/ itself, and a copy would go stale.
        if version == "standard":
            for recipe in Path(self.root, "agents").glob("*.toml"):
                build_data["force_include"][str(recipe)] = f"sparse_lspi/recipes/{recipe.name}"
