"""Bind an LLM detector's measured rates to the prompt that they were measured against."""

from typing import TYPE_CHECKING

from rategate import old_paths

__all__ = ["load", "run"]
__version__ = "0.1.0"

old_paths.install()

if TYPE_CHECKING:
    from rategate.api import load, run
else:

    def __getattr__(name: str) -> object:
        """Load the API on first use: the command starts here too, and has no need of it."""
        if name not in __all__:
            raise AttributeError(f"rategate has no attribute {name!r}")
        from rategate import api  # noqa: PLC0415

        return getattr(api, name)
