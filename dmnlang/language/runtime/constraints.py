"""The constraints that a session applies to its searches."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

type NamePairs = tuple[tuple[str, str], ...]


class Constraints(NamedTuple):
    """The fields are options of `learn`. An arc has its parent first."""

    require: NamePairs = ()
    forbid: NamePairs = ()
    require_arcs: NamePairs = ()
    forbid_arcs: NamePairs = ()
    tiers: tuple[tuple[str, ...], ...] = ()

    @property
    def arc_options(self) -> dict[str, Any]:
        """The non-empty constraints that apply only to a directed model."""
        options = {"require_arcs": self.require_arcs, "forbid_arcs": self.forbid_arcs, "tiers": self.tiers}
        return {name: value for name, value in options.items() if value}

    def restrict_to_variables(self, names: Collection[str]) -> Constraints:
        require, forbid, require_arcs, forbid_arcs = (
            tuple((a, b) for a, b in pairs if a in names and b in names) for pairs in self[:4]
        )
        tiers = tuple(tuple(name for name in tier if name in names) for tier in self.tiers)
        return Constraints(require, forbid, require_arcs, forbid_arcs, tiers)

    def rename_variables(self, new_names: Mapping[str, str]) -> Constraints:
        """Rename the constraints' variables. Those on a dropped variable whose name is now reused are discarded."""
        reused_names = set(new_names.values()) - new_names.keys()
        kept = self.restrict_to_variables(
            {name for groups in self for group in groups for name in group} - reused_names
        )
        renamed: Any = (
            tuple(tuple(new_names.get(name, name) for name in group) for group in groups) for groups in kept
        )
        return Constraints(*renamed)
