"""No roll that was paid for is lost."""

import pytest
from mock_server import perfect
from use_cases import refused


@pytest.mark.parametrize(
    "steps",
    [
        {4: ["stash -u", "stash pop"]},
        {4: ["stash -u"], 8: ["stash pop"]},
        {4: ["add -A"], 6: ["stash", "stash pop"]},
        {12: ["clean -fd"]},
    ],
)
def test_git_takes_the_open_file_away(chat, server, steps):
    def answer(text):
        for command in steps.get(len(server.requests), ()):
            chat.git(*command.split())
        return perfect(text)

    chat.commit()
    server.answer = answer
    chat.roll(jobs=1)
    assert len(chat.rolls()) == len(server.requests) == 12
    assert chat.check(require_measured=True).passed


def test_a_folder_that_cannot_be_written_costs_no_call(chat, server):
    chat.write("rolls", "a file, where a folder should be")
    with refused("domains/sec/rolls"):
        chat.roll()
    assert not server.requests


def test_k_goes_up_to_the_documented_limit(chat):
    assert "400000 calls" in chat.run("roll", "--k", "100000", "--dry-run")
