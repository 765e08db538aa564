"""A neural-network simulator for tabular data. docs/scripting.md describes the public API."""

from typing import TYPE_CHECKING, Any

from neurosim.core.errors import UserError

if TYPE_CHECKING:
    from neurosim.api import (
        add_scenario,
        analyze,
        check_update,
        compare,
        compare_scenarios,
        configure_report,
        decide,
        delete_scenario,
        effects,
        export,
        forecast,
        formula,
        importance,
        load,
        optimize,
        predict,
        prepare,
        read,
        rename,
        rename_scenario,
        results,
        save,
        simplify,
        train,
        tune,
        update,
    )

__all__ = [
    "UserError",
    "add_scenario",
    "analyze",
    "check_update",
    "compare",
    "compare_scenarios",
    "configure_report",
    "decide",
    "delete_scenario",
    "effects",
    "export",
    "forecast",
    "formula",
    "importance",
    "load",
    "optimize",
    "predict",
    "prepare",
    "read",
    "rename",
    "rename_scenario",
    "results",
    "save",
    "simplify",
    "train",
    "tune",
    "update",
]


def __getattr__(name: str) -> Any:
    # Import lazily, so that each command loads only the modules that it needs.
    if name not in __all__:
        raise AttributeError(f"module 'neurosim' has no attribute {name!r}")
    import neurosim.api

    return getattr(neurosim.api, name)
