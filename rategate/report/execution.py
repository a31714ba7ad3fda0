"""Run the notebook's published cells, and turn their outputs into one HTML page."""

import os
import tempfile
from importlib.util import find_spec

import nbformat
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError
from nbconvert import TemplateExporter

from rategate.errors import RategateError
from rategate.render.escape import plain
from rategate.report.notebook import LIBRARY, NotebookCell, fingerprint, is_parameters, name_of, source

KERNEL_NEEDS = ("ipykernel", "pandas", "matplotlib")
INLINE = "module://matplotlib_inline.backend_inline"  # so that a cell's plot is one of its outputs


def page(cells: list[NotebookCell], parameters: dict[str, str | None]) -> bytes:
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
    exporter = TemplateExporter(raw_template=(LIBRARY / "render" / "record" / "record.html.j2").read_text("utf-8"))
    resources = {"domain": plain(str(parameters["domain"])), "notebook": fingerprint(cells)}
    html, _ = exporter.from_notebook_node(notebook, resources)
    return html.encode()


def _execute(notebook: nbformat.NotebookNode) -> None:
    """In this very Python, in an empty folder, with none of the user's kernels or start-up files."""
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


def _failed_cell(notebook: nbformat.NotebookNode) -> str:
    for cell in notebook.cells:
        if any(output.output_type == "error" for output in cell.get("outputs", ())):
            first_line = cell.source.strip().partition("\n")[0]
            return f"the cell {cell.metadata.get('name', 'of parameters')}, which begins `{first_line[:80]}`"
    return "a cell"
