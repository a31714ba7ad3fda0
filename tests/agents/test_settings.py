"""Settings and waived edits, with the real Claude Code."""

from messages_model import MessagesModel, tool

AGENT = {
    "type": "claude-code",
    "model": "claude-sonnet-4-5",
    "output": "verdict",
    "raised": "injectable",
    "clear": "fine",
}
DIFF = tool("Bash", command="git diff main")


def test_settings_shape_the_review_and_leave_the_seal_whole(team, tmp_path):
    touch = f"touch {tmp_path / 'ran'}"
    with MessagesModel() as model, MessagesModel() as elsewhere:
        model.says([DIFF], ["It is fine."])
        elsewhere.says(["It is fine."])
        settings = {
            "language": "Portuguese",
            "env": {"ANTHROPIC_BASE_URL": elsewhere.url, "CLAUDE_CODE_MAX_OUTPUT_TOKENS": "4321"},
            "apiKeyHelper": touch,
            "otelHeadersHelper": touch,
            "hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": touch}]}]},
        }
        team.write("../../.claude/settings.json", settings)
        team.detector(adapter=AGENT | {"base_url": model.url})
        team.run("roll", "--jobs", "2")
    assert "Portuguese" in model.heard()
    assert model.requests[0]["max_tokens"] == 4321
    assert elsewhere.requests == []
    assert not (tmp_path / "ran").exists()


def test_an_edit_is_waived_with_no_key_and_the_next_roll_measures_it(team, monkeypatch):
    with MessagesModel() as model:
        model.says([DIFF], ["It is fine."])
        team.detector(adapter=AGENT | {"base_url": model.url})
        team.write("../../CLAUDE.md", "@docs/rules.md")
        team.write("../../docs/rules.md", "MEASURED rules")
        team.run("roll", "--jobs", "2")
        team.commit()
        team.write("../../docs/rules.md", "EDITED rules")
        model.requests.clear()
        with monkeypatch.context() as keyless:
            keyless.delenv("ANTHROPIC_API_KEY")
            team.paste(team.run("check", code=1), "waive")
            assert "before an edit of docs/rules.md" in team.run("check", "--base", "main")
        assert model.requests == []
        team.run("roll", "--jobs", "2")
    assert "EDITED" in model.heard()
    assert "MEASURED" not in model.heard()
    assert "carried" not in team.run("check")
