"""Execute the verification notebook, and turn its outputs into one HTML page."""

import os
import tempfile
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING

from rategate.check import Check, run_gates
from rategate.gate.verdicts import Policy
from rategate.stats.rates import share
from rategate.storage.tree import Tree
from rategate.terms import RategateError

if TYPE_CHECKING:
    from nbformat import NotebookNode

HERE = Path(__file__).parent
# A wheel holds the notebook inside the library; a checkout, beside it.
NOTEBOOKS = (HERE / "verification.ipynb", HERE.parent / "notebooks" / "verification.ipynb")


def load(root: str | Path | None, domain: str | None, floor: str | float | Fraction, base: str | None) -> Check:
    """All that the notebook shows, from its four parameters."""
    tree = Tree.find(root)
    return run_gates(tree, tree.pick(domain)[0], Policy(share(floor)), base)


def render(root: Path, domain: str, floor: Fraction, base: str | None) -> bytes:
    import nbformat

    notebook = nbformat.read(next(path for path in NOTEBOOKS if path.exists()), as_version=4)
    parameters = {"root": str(root), "domain": domain, "floor": str(floor), "base": base}
    at = next(n for n, cell in enumerate(notebook.cells) if "parameters" in cell.metadata.get("tags", ()))
    source = "\n".join(f"{name} = {value!a}" for name, value in parameters.items())
    notebook.cells.insert(at + 1, nbformat.v4.new_code_cell(source))
    _execute(notebook)
    return _export(notebook, domain)


def _execute(notebook: "NotebookNode") -> None:
    """In this very Python, in an empty folder, with none of the user's kernels or start-up files."""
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
        try:
            env = os.environ | {"IPYTHONDIR": scratch, "MATPLOTLIBRC": os.devnull}
            client.execute(cleanup_kc=True, cwd=scratch, env=env)
        except CellExecutionError as error:
            raise RategateError(f"the notebook stopped: {error.ename}: {error.evalue}") from None
        except RuntimeError as error:
            raise RategateError(f"the notebook's kernel stopped: {error}") from None


def _export(notebook: "NotebookNode", domain: str) -> bytes:
    from nbconvert import TemplateExporter

    from rategate.render.escape import plain

    template, style = ((HERE / "render" / name).read_text("utf-8") for name in ("record.html.j2", "record.css"))
    exporter = TemplateExporter(raw_template=template)
    page, _ = exporter.from_notebook_node(notebook, {"domain": plain(domain), "style": style})
    return page.encode()
