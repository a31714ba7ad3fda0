"""Bind an LLM detector's measured rates to the prompt that they were measured against."""

from typing import TYPE_CHECKING

__all__ = ["load", "run"]
__version__ = "0.1.0"

if TYPE_CHECKING:
    from rategate.api import load, run
else:

    def __getattr__(name: str) -> object:
        """Import the API on first use. The command imports this file too, and does not need the API."""
        if name not in __all__:
            raise AttributeError(f"rategate has no attribute {name!r}")
        from rategate import api  # noqa: PLC0415

        return getattr(api, name)
