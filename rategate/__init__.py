"""Bind an LLM detector's measured rates to the prompt that they were measured against."""

from rategate.api import run

__all__ = ["run"]
