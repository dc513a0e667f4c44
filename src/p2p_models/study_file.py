"""Parsing a study file, and rejecting YAML that would drop a setting or expand without bound."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from p2p_models.errors import StudyError

MAX_NESTING_DEPTH = 32
MAX_ALIAS_DEPTH = 8
MAX_NODE_COUNT = 200_000  # with aliases expanded
MERGE_TAG = "tag:yaml.org,2002:merge"


def read_study_file(path: Path) -> dict[str, Any]:
    """Return the settings in `path`, parsed but not validated."""
    try:
        text = path.read_text(encoding="utf-8")
        # Snakemake also reads JSON, which may be indented with tabs.
        loader = _StudyLoader(text.expandtabs() if text.lstrip().startswith("{") else text)
        loader.name = str(path)
        settings = loader.get_single_data()
    except OSError as error:
        raise StudyError(
            f"Cannot read the study file {path}: {error.strerror}. `p2p init DIR` writes one."
        ) from None
    except (yaml.YAMLError, ValueError) as error:
        raise StudyError(f"The study file {path} is not valid YAML: {error}") from None
    if not isinstance(settings, dict):
        raise StudyError(f"The study file {path} holds no settings. It needs at least `datasets:`.")
    return settings


@dataclass
class _Extent:
    """The size of a node with its aliases expanded."""

    node_count: int = 1
    alias_depth: int = 0


class _StudyLoader(yaml.SafeLoader):
    """Validates nodes as they are composed, before any alias or merge key is expanded."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self._stack = [_Extent()]
        self._extents: dict[yaml.Node, _Extent] = {}

    def compose_node(self, parent: yaml.Node | None, index: Any) -> yaml.Node:
        event = self.peek_event()
        if len(self._stack) > MAX_NESTING_DEPTH:
            raise self._build_error(event, f"nesting is deeper than {MAX_NESTING_DEPTH} levels")
        self._stack.append(_Extent())
        node: Any = super().compose_node(parent, index)
        extent = self._stack.pop()
        if isinstance(event, yaml.AliasEvent):
            if node not in self._extents:
                raise self._build_error(event, f"the alias *{event.anchor} contains itself")
            extent = _Extent(self._extents[node].node_count, self._extents[node].alias_depth + 1)
        else:
            self._extents[node] = extent
            if isinstance(node, yaml.MappingNode):
                self._validate_keys(node)

        total = self._stack[-1]
        total.node_count += extent.node_count
        total.alias_depth = max(total.alias_depth, extent.alias_depth)
        if total.alias_depth > MAX_ALIAS_DEPTH:
            raise self._build_error(event, f"aliases are nested over {MAX_ALIAS_DEPTH} levels deep")
        if total.node_count > MAX_NODE_COUNT:
            raise self._build_error(
                event, f"with aliases expanded, there are over {MAX_NODE_COUNT:,} values"
            )
        return node

    def _validate_keys(self, mapping: yaml.MappingNode) -> None:
        first_lines: dict[Any, int] = {}
        for key, _ in mapping.value:
            if isinstance(key, yaml.ScalarNode) and key.tag != MERGE_TAG:
                value = self.construct_object(key)
                # 1 and 1.0 are one dictionary key, and the settings coerce 1 to "1".
                if line := first_lines.get(value) or first_lines.get(str(value)):
                    cause = f"the key '{key.value}' duplicates that of line {line}. Keep only one"
                    raise self._build_error(key, cause)
                first_lines[value] = first_lines[str(value)] = key.start_mark.line + 1

    def _build_error(self, item: Any, cause: str) -> StudyError:
        return StudyError(f"The study file {self.name}, line {item.start_mark.line + 1}: {cause}.")
