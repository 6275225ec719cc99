"""A module for each statement, found by the name of its grammar rule and imported when a script first uses it."""

from collections.abc import Mapping
from functools import cache
from importlib import import_module
from typing import Any

from bertql.language.parser import parse
from bertql.language.statements import Statement


def parse_script(script: str, parameters: Mapping[str, Any]) -> list[Statement]:
    return parse(script, parameters, node_class)


@cache
def node_class(rule: str) -> Any:
    """The rule `read_pairs` is ReadPairs in verbs/read_pairs.py, and `mean_shift` is MeanShift in shifts/mean.py."""
    module = f"bertql.engine.shifts.{rule.removesuffix('_shift')}" if rule.endswith("_shift") else f"{__name__}.{rule}"
    return getattr(import_module(module), rule.title().replace("_", ""))
