"""Exact, fast rule mining and readable rule models, stored as DuckDB tables."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from rulelode import forks  # noqa: F401  # it must hear of every fork
from rulelode.messages import Note, RulelodeError
from rulelode.options.learners import LEARNERS

if TYPE_CHECKING:
    from rulelode.api.changes import explain_change
    from rulelode.api.comparing import compare
    from rulelode.api.database import Database, connect
    from rulelode.api.estimators import *  # noqa: F403
    from rulelode.api.mining import mine_itemsets, mine_rules
    from rulelode.api.segments import find_segments

__version__ = "0.1.0"
__all__ = ["Database", "Note", "RulelodeError", "compare", "connect", "load_model"]  # noqa: F405
__all__ += ["explain_change", "find_segments", "mine_itemsets", "mine_rules"]
__all__ += [name for spec in LEARNERS.values() for name in spec.estimator_names.values()]

# Loaded on first use, so that `--help` imports no heavy library and only estimators import scikit-learn.
_MODULES = {
    "compare": "comparing",
    "connect": "database",
    "Database": "database",
    "explain_change": "changes",
    "find_segments": "segments",
    "mine_itemsets": "mining",
    "mine_rules": "mining",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'rulelode' has no attribute {name!r}")
    return getattr(import_module(f"rulelode.api.{_MODULES.get(name, 'estimators')}"), name)


def __dir__() -> list[str]:
    return __all__
