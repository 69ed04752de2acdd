"""Ships in a bundle's standard library, where it runs before Pyodide boots.

The boot imports two slow modules that it never uses. Each gets a stand-in, which loads it on first use.
Starting makes many objects and little garbage, so the collector waits until the bridge is connected.
"""

import gc
import sys
import zipimport


def _defer(name: str) -> None:
    def load(attribute: str) -> object:
        if attribute.startswith("__"):  # Code that inspects every module is no reason to load this one.
            raise AttributeError(f"module {name!r} has no attribute {attribute!r}")
        if sys.modules.get(name) is stand_in:
            del sys.modules[name]
        return getattr(__import__(name), attribute)

    stand_in = sys.modules[name] = type(sys)(name)
    vars(stand_in)["__getattr__"] = load


def _file_of(importer: zipimport.zipimporter, name: str) -> str:
    """Python's own method unpacks and loads the whole module to tell this. A bundle's archives hold only bytecode."""
    ending = "/__init__.pyc" if importer.is_package(name) else ".pyc"
    return f"{importer.archive}/{importer.prefix}{name.rpartition('.')[2]}{ending}"


def start_collecting() -> None:
    gc.freeze()
    gc.enable()


if __name__ == "sitecustomize":
    gc.disable()
    zipimport.zipimporter.get_filename = _file_of  # type: ignore[assignment]
    _defer("_colorize")
    _defer("locale")
