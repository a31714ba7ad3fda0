"""The ways to run a detector. Each file holds one adapter's keys, and how they make a call.

A new adapter is a file here and an entry in `Known`. `measure/` drives the calls.
"""

from rategate.domain.adapters.anthropic import Anthropic
from rategate.domain.adapters.command import Command
from rategate.domain.adapters.openai import OpenAI

Known = OpenAI | Anthropic | Command
