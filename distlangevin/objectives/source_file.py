"""A user's Python file as an ordinary module, loaded afresh for each run."""

import importlib
import importlib.util
import sys
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from types import ModuleType
from uuid import UUID, uuid4


@dataclass(frozen=True)
class SourceFile:
    """The file travels as text, so that only root has to read it."""

    path: Path
    text: bytes
    run: UUID = field(default_factory=uuid4)  # tells runs apart, as the data that the text loads may change


@dataclass(frozen=True)
class _Load:
    """What a load did to Python's import state, which the next load undoes."""

    folder: Path
    name: str
    modules_before: frozenset[str]

    def undo(self) -> None:
        imported = set(sys.modules) - self.modules_before
        beside = {name for name in imported if "." not in name and self._is_beside(sys.modules[name])}
        for name in imported:
            if name.partition(".")[0] in beside:
                del sys.modules[name]
        sys.modules.pop(self.name, None)
        self.leave_path()

    @property
    def path_entry(self) -> str:
        """The closing slash tells it from an entry of the user's own for the same folder."""
        return f"{self.folder}/"

    def leave_path(self) -> None:
        sys.path[:] = [entry for entry in sys.path if entry != self.path_entry]

    def _is_beside(self, module: ModuleType) -> bool:
        spec = getattr(module, "__spec__", None)
        places = [] if spec is None else spec.submodule_search_locations or [spec.origin]
        return any(place and Path(place).parent == self.folder for place in places)


_loads: list[_Load] = []


@lru_cache(maxsize=2)  # a run may have one file for its objective, and one for its proximal map
def load_module(source: SourceFile) -> ModuleType:
    """Run the file, which may import the modules beside it. Those are also loaded afresh."""
    while _loads:
        _loads.pop().undo()
    importlib.invalidate_caches()
    name = _module_name(source.path)
    load = _Load(source.path.parent, name, frozenset(sys.modules))
    _loads.append(load)
    module = ModuleType(name)
    module.__file__ = str(source.path)
    module.__spec__ = importlib.util.spec_from_file_location(name, source.path)
    sys.modules[name] = module  # Numba's cache, pickle and dataclasses look a module up by its name
    # Python's bytecode cache misses an edit that keeps the size and falls within the same second.
    setting, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    sys.path.insert(0, load.path_entry)
    try:
        exec(compile(source.text, source.path, "exec"), vars(module))
    finally:
        sys.dont_write_bytecode = setting
        # The folder stays for imports inside functions, but last, where its files hide no library.
        load.leave_path()
        sys.path.append(load.path_entry)
    return module


def _module_name(path: Path) -> str:
    """The name that `import` would give the file, unless another module has it."""
    name = path.stem.replace(".", "_")
    if name in sys.modules:
        origin = getattr(sys.modules[name], "__file__", None)
    elif spec := importlib.util.find_spec(name):
        origin = spec.origin
    else:
        return name
    is_this_file = origin is not None and Path(origin).resolve() == path.resolve()
    return name if is_this_file and name != "__main__" else f"{name}_objective"
