"""Write a domain's verification record, or see that the committed one is current.

The record is the notebook's published cells, executed into one HTML page, so an analyst sees what a reviewer sees.
To check a page, its digest is compared and nothing is executed: that needs no Jupyter, and takes no time.
A repository's own notebook is a stranger's code in a pull request, so it runs only when it is named.
"""

import json
import os
import re
import tempfile
from fractions import Fraction
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from rategate.compare.check import Check
from rategate.gate.errors import FileError, RategateError
from rategate.gate.parsing import digest
from rategate.gate.tree import Tree
from rategate.report.digest import digest_in, digest_of
from rategate.report.document import plain

LIBRARY = Path(__file__).resolve().parent.parent
IN_A_WHEEL = LIBRARY / "verification.ipynb"
NOTEBOOK = "notebooks/verification.ipynb"  # in rategate's source, and where `init` puts a user's copy
BUILT_IN = IN_A_WHEEL if IN_A_WHEEL.exists() else LIBRARY.parent / NOTEBOOK
PUBLISHED = "record:"
NotebookCell = dict[str, Any]
KERNEL_NEEDS = ("ipykernel", "pandas", "matplotlib")
INLINE = "module://matplotlib_inline.backend_inline"  # so that a cell's plot is one of its outputs


def record_of(tree: Tree, domain: str, floor: Fraction, base: str | None, notebook: Path | None) -> tuple[bytes, bool]:
    """Run a notebook, or else the built-in one. Return the page, and whether it is green."""
    parameters = {"root": str(tree.root), "domain": domain, "floor": str(floor), "base": base}
    page = _executed(record_cells(notebook or BUILT_IN), parameters)
    written = digest_in(page)
    if written is None:
        raise FileError(str(notebook), "publishes no verdict", "keep the cell `show.verdict(check)`, with its tag")
    return page, written.green


def is_current(page: bytes, check: Check, notebook: Path | None) -> bool:
    """Tell whether a written page still says what the check says.

    An edit outdates the page only if the notebook is named, or is a file of the same repository. An installed
    notebook changes with rategate, and an upgrade must not outdate a user's pages. The oldest pages name no notebook.
    """
    if digest_in(page) != digest_of(check):
        return False
    if BUILT_IN != IN_A_WHEEL and BUILT_IN.is_relative_to(check.domain.tree.top):
        notebook = notebook or BUILT_IN
    made_with = re.search(rb'<main [^>]*data-notebook="([0-9a-f]{64})"', page)
    return made_with is None or notebook is None or made_with[1].decode() == fingerprint(record_cells(notebook))


def record_cells(path: Path) -> list[NotebookCell]:
    """Return the cells to publish: the parameters, and each cell with a tag `record:NAME`."""
    try:
        cells: list[NotebookCell] = json.loads(path.read_bytes())["cells"]
        next(filter(is_parameters, cells))
    except (ValueError, LookupError, TypeError, StopIteration):
        fix = "restore it, or move it away and run `rategate init --notebook`"
        raise FileError(str(path), "is no notebook with a cell that has the tag `parameters`", fix) from None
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
    """Hash the source of the published cells. Their outputs and the parameters are left out."""
    return digest([[cell["cell_type"], source(cell)] for cell in cells if not is_parameters(cell)])


def _tags(cell: NotebookCell) -> list[str]:
    return list(cell["metadata"].get("tags", ()))


def name_of(cell: NotebookCell) -> str:
    return next((tag for tag in _tags(cell) if tag.startswith(PUBLISHED) or tag == "parameters"), "")


def _executed(cells: list[NotebookCell], parameters: dict[str, str | None]) -> bytes:
    from nbconvert import TemplateExporter
    from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

    for package in KERNEL_NEEDS:
        if find_spec(package) is None:
            raise ModuleNotFoundError(name=package)
    notebook = new_notebook()
    for cell in cells:
        if cell["cell_type"] == "code":
            notebook.cells.append(new_code_cell(source(cell), metadata={"name": name_of(cell) or "untagged"}))
        elif cell["cell_type"] == "markdown":
            notebook.cells.append(new_markdown_cell(source(cell)))
        if is_parameters(cell):
            values = [f"{name} = {value!a}" for name, value in parameters.items()]
            notebook.cells.append(new_code_cell("\n".join(values)))
    _execute(notebook)
    exporter = TemplateExporter(raw_template=(LIBRARY / "report" / "record.html.j2").read_text("utf-8"))
    resources = {"domain": plain(str(parameters["domain"])), "notebook": fingerprint(cells)}
    html, _ = exporter.from_notebook_node(notebook, resources)
    return html.encode()


def _execute(notebook: Any) -> None:
    """Run the notebook with this Python, in an empty folder, and with none of the user's kernels or start-up files."""
    from jupyter_client.kernelspec import KernelSpecManager
    from jupyter_client.manager import AsyncKernelManager
    from nbclient import NotebookClient
    from nbclient.exceptions import CellExecutionError

    with tempfile.TemporaryDirectory(prefix="rategate-") as scratch:
        manager = AsyncKernelManager(
            kernel_spec_manager=KernelSpecManager(kernel_dirs=[]),
            connection_file=os.path.join(scratch, "kernel.json"),
            transport_encryption="auto",
        )
        client = NotebookClient(notebook, km=manager, timeout=None, shutdown_kernel="immediate")
        env = os.environ | {"IPYTHONDIR": scratch, "MATPLOTLIBRC": os.devnull, "MPLBACKEND": INLINE}
        try:
            client.execute(cleanup_kc=True, cwd=scratch, env=env)
        except CellExecutionError as error:
            what = f"the notebook stopped in {_failed_cell(notebook)}: {error.ename}: {error.evalue}"
            raise RategateError(what, "mend that cell, or take its tag off, and run this again") from None
        except RuntimeError as error:
            raise RategateError(f"the notebook's kernel stopped: {error}") from None


def _failed_cell(notebook: Any) -> str:
    for cell in notebook.cells:
        if any(output.output_type == "error" for output in cell.get("outputs", ())):
            first_line = cell.source.strip().partition("\n")[0]
            return f"the cell {cell.metadata.get('name', 'of parameters')}, which begins `{first_line[:80]}`"
    return "a cell"
