"""Find the notebook, and the cells of it that are published."""

from pathlib import Path
from typing import Any

from rategate.storage.parsing import digest, parse

LIBRARY = Path(__file__).resolve().parent.parent
IN_A_WHEEL = LIBRARY / "verification.ipynb"
IN_A_CHECKOUT = LIBRARY.parent / "notebooks" / "verification.ipynb"
PUBLISHED = "record:"

NotebookCell = dict[str, Any]


def record_cells() -> list[NotebookCell]:
    """The parameters, and each cell with a tag `record:NAME`. An analyst's own cells have none."""
    path = IN_A_WHEEL if IN_A_WHEEL.exists() else IN_A_CHECKOUT
    cells: list[NotebookCell] = parse(path.read_bytes(), strict=False)["cells"]
    if not any(name_of(cell).startswith(PUBLISHED) for cell in cells):  # a copy of the first notebook
        return [cell for cell in cells if "notebook-only" not in _tags(cell)]
    # A pasted copy of a cell keeps its tags, but not its id.
    chosen: dict[str, NotebookCell] = {}
    for cell in cells:
        name = name_of(cell)
        if name and (name not in chosen or cell.get("id") == name.removeprefix(PUBLISHED)):
            chosen[name] = cell
    return [cell for cell in cells if chosen.get(name_of(cell)) is cell]


def is_parameters(cell: NotebookCell) -> bool:
    return "parameters" in _tags(cell)


def source(cell: NotebookCell) -> str:
    return "".join(cell["source"])


def fingerprint(cells: list[NotebookCell]) -> str:
    """Of what the published cells say. Outputs, and the values tried in the parameters, are left out."""
    return digest([[cell["cell_type"], source(cell)] for cell in cells if not is_parameters(cell)])


def belongs_to(repository: Path) -> bool:
    """An installed notebook changes with rategate, and an upgrade must not date a user's records."""
    return not IN_A_WHEEL.exists() and IN_A_CHECKOUT.is_relative_to(repository)


def _tags(cell: NotebookCell) -> list[str]:
    return list(cell["metadata"].get("tags", ()))


def name_of(cell: NotebookCell) -> str:
    return next((tag for tag in _tags(cell) if tag.startswith(PUBLISHED) or tag == "parameters"), "")
