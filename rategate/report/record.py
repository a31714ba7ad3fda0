"""Write a domain's verification record, or see that the committed one is current.

The record is the notebook's published cells, executed into one HTML page, so an analyst sees what a reviewer sees.
To check a page, its digest is compared and nothing is executed: that needs no Jupyter, and takes no time.
"""

import os
import re
import tempfile
from fractions import Fraction
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from rategate.compare.check import Check
from rategate.gate.errors import RategateError
from rategate.gate.parsing import digest, parse
from rategate.gate.tree import Tree
from rategate.history.writing import write_file
from rategate.report.digest import digest_in, digest_of
from rategate.report.document import plain

LIBRARY = Path(__file__).resolve().parent.parent
IN_A_WHEEL = LIBRARY / "verification.ipynb"
IN_A_CHECKOUT = LIBRARY.parent / "notebooks" / "verification.ipynb"
PUBLISHED = "record:"
NotebookCell = dict[str, Any]
KERNEL_NEEDS = ("ipykernel", "pandas", "matplotlib")
INLINE = "module://matplotlib_inline.backend_inline"  # so that a cell's plot is one of its outputs


def write_record(tree: Tree, domain: str, floor: Fraction, base: str | None, path: Path, name: str) -> bool:
    """Write the page, and return whether it is green. `name` is the path as messages give it."""
    parameters = {"root": str(tree.root), "domain": domain, "floor": str(floor), "base": base}
    page = _executed(record_cells(), parameters)
    write_file(path, page, name)
    written = digest_in(page)
    return written is not None and written.green


def is_current(page: bytes, check: Check) -> bool:
    """Tell whether a written page still says what the check says.

    An edit of the notebook outdates the page only if the notebook is a file of the same repository. An installed
    notebook changes with rategate, and an upgrade must not outdate a user's pages. The oldest pages name no notebook.
    """
    if digest_in(page) != digest_of(check):
        return False
    made_with = re.search(rb'<main [^>]*data-notebook="([0-9a-f]{64})"', page)
    is_own = not IN_A_WHEEL.exists() and IN_A_CHECKOUT.is_relative_to(check.domain.tree.top)
    return made_with is None or not is_own or made_with[1].decode() == fingerprint(record_cells())


def record_cells() -> list[NotebookCell]:
    """Return the cells to publish: the parameters, and each cell with a tag `record:NAME`."""
    path = IN_A_WHEEL if IN_A_WHEEL.exists() else IN_A_CHECKOUT
    cells: list[NotebookCell] = parse(path.read_bytes(), strict=False)["cells"]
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
    import nbformat
    from nbconvert import TemplateExporter

    for package in KERNEL_NEEDS:
        if find_spec(package) is None:
            raise ModuleNotFoundError(name=package)
    notebook = nbformat.v4.new_notebook()
    for cell in cells:
        if cell["cell_type"] == "code":
            notebook.cells.append(
                nbformat.v4.new_code_cell(source(cell), metadata={"name": name_of(cell) or "untagged"})
            )
        elif cell["cell_type"] == "markdown":
            notebook.cells.append(nbformat.v4.new_markdown_cell(source(cell)))
        if is_parameters(cell):
            values = [f"{name} = {value!a}" for name, value in parameters.items()]
            notebook.cells.append(nbformat.v4.new_code_cell("\n".join(values)))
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
            raise RategateError(what, "mend that cell, or take its tag off, and run `rategate report`") from None
        except RuntimeError as error:
            raise RategateError(f"the notebook's kernel stopped: {error}") from None


def _failed_cell(notebook: Any) -> str:
    for cell in notebook.cells:
        if any(output.output_type == "error" for output in cell.get("outputs", ())):
            first_line = cell.source.strip().partition("\n")[0]
            return f"the cell {cell.metadata.get('name', 'of parameters')}, which begins `{first_line[:80]}`"
    return "a cell"
