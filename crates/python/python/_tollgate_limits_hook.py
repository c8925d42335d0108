"""Lets the `limits` library open `tollgate://` with no import in the application.

`limits` has no entry points, so `tollgate_limiter.pth` imports this module when Python starts. It therefore imports
next to nothing, and loads the package only when such a URL is opened.
"""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

SCHEMES = ["tollgate", "tollgates", "async+tollgate", "async+tollgates"]


def open_storage(uri: str, **options: "Any") -> object:
    from tollgate_limiter.limits import AsyncTollgateStorage, TollgateStorage

    if uri.lower().startswith("async+"):
        return AsyncTollgateStorage(uri, **options)
    return TollgateStorage(uri, **options)


def register(storage_module: "ModuleType") -> None:
    registry = getattr(storage_module, "SCHEMES", {})
    for scheme in SCHEMES:
        registry.setdefault(scheme, open_storage)


class ImportWatcher:
    """A finder that finds nothing. It only notices that `limits` is being imported."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> "ModuleSpec | None":
        # `limits` imports this module next after its storages, whose registry is then complete.
        if name == "limits.strategies" and "limits.storage" in sys.modules:
            register(sys.modules["limits.storage"])
        return None


sys.meta_path.insert(0, ImportWatcher())
