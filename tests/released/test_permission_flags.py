"""0945d01 hashed Claude Code's --settings and --permission-mode, and then overrode them."""

import pytest

from rategate.gate.manifests import ClaudeCode


@pytest.mark.parametrize(
    ("args", "had_effect"),
    [
        (("--settings", '{"language": "German"}'), False),
        (("--max-turns", "9", "--settings={}"), False),
        (("--permission-mode", "acceptEdits"), False),
        (("--permission-mode=plan",), False),
        (("--permission-mode", "dontAsk"), True),
        (("--append-system-prompt", "Check the --settings flag."), True),
    ],
)
def test_an_old_record_holds_only_if_its_flags_had_their_effect(args, had_effect):
    released = {"type": "claude-code", "model": "m", "args": args, "instructions": ("CLAUDE.md", ".claude")}
    plain = ClaudeCode(model="m").settings()
    assert (ClaudeCode(model="m", args=args).settings() == plain | released) is had_effect
