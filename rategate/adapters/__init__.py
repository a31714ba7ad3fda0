"""The ways to run a detector: `chat` for the `openai` adapter, `command` for any program."""
