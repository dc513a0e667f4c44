"""How this release preprocesses scans for a bundle that an earlier release wrote.

A bundle records its preprocessing settings and the version of each of `STAGES`. Every rise of such
a version needs an entry in `MIGRATIONS`, of one of two kinds:

- Reproduction: the old algorithm stays selectable, and `settings` selects it.
- Equivalence: the new algorithm replaces the old, and `tolerance` bounds the effect.

The tests run a stored bundle of each format on a raw scan, within the sum of the tolerances.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from p2p_models.config.versions import VERSIONS

# The stages between a scan and what the models and the controls' volumes take it to be.
STAGES = ("convert", "mask", "register", "measures", "embed")


@dataclass(frozen=True)
class Migration:
    """The step from one version of a stage to the next."""

    settings: Mapping[str, Any] = field(default_factory=dict)  # Overrides of `Preprocessing`.
    tolerance: float = 0.0  # The largest change of a probability.


# By stage and the older of the two versions.
MIGRATIONS: dict[tuple[str, int], Migration] = {}


def list_migrations(versions: Mapping[str, int]) -> list[Migration]:
    """Return the steps from a bundle's stage `versions` to this release's, oldest first.

    A stage that the bundle does not record was added later, and counts as version 0.
    """
    return [
        MIGRATIONS[stage, version]
        for stage in STAGES
        for version in range(versions.get(stage, 0), VERSIONS[stage])
    ]


def migrate_preprocessing(
    settings: Mapping[str, Any], versions: Mapping[str, int]
) -> dict[str, Any]:
    """Return the `Preprocessing` settings that give here what `settings` gave at `versions`."""
    migrated = dict(settings)
    for migration in reversed(list_migrations(versions)):  # The oldest is nearest to the bundle.
        migrated |= migration.settings
    return migrated
