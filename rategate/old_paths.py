"""Only for copies of released notebooks and tasks.py: the import paths that they use, and that have no file any more.

Users own those copies, so the paths must work for good. One table serves them all, where files would need
thirteen. Nothing in rategate imports by these paths, and today's copies use `notebook` and `tasks`.
"""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType

NOTEBOOK, TASKS = "rategate.notebook", "rategate.tasks"

# Each old path, and where its names are today.
OLD_PATHS = {
    "rategate.domain": [],
    "rategate.domain.schemas": [TASKS],
    "rategate.drill": [NOTEBOOK],
    "rategate.parsing": [TASKS],
    "rategate.render": [],
    "rategate.render.figures": ["rategate.report.figures"],
    "rategate.render.frames": [NOTEBOOK, "rategate.report.tables"],
    "rategate.render.html": [NOTEBOOK],
    "rategate.render.page": [NOTEBOOK],
    "rategate.render.sheets": [NOTEBOOK],
    "rategate.schemas": [TASKS],
    "rategate.stats": [],
    "rategate.stats.rates": [TASKS],
    "rategate.storage": [],
    "rategate.storage.parsing": [TASKS],
    "rategate.terms": [TASKS],
}


class OldPaths:
    """Python asks it last, and only for a name that no file has."""

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        return ModuleSpec(name, self, is_package=True) if name in OLD_PATHS else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        """Python makes a plain, empty one."""

    def exec_module(self, old: ModuleType) -> None:
        for home in OLD_PATHS[old.__name__]:
            for name, value in vars(import_module(home)).items():
                if not name.startswith("_"):
                    vars(old).setdefault(name, value)


def install() -> None:
    sys.meta_path.append(OldPaths())
