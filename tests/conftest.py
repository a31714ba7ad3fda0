import os

import pytest
from hypothesis import settings
from kit import Project
from mock_server import MockServer, completion

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _own_environment(monkeypatch, tmp_path_factory):
    """No test sees the CI, keys, proxies or git settings of whoever runs it."""
    for name in list(os.environ):
        if name.startswith(("GITHUB_", "GIT_", "OPENAI_", "ANTHROPIC_", "PRE_COMMIT")) or name.lower().endswith(
            "_proxy"
        ):
            monkeypatch.delenv(name)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp() / "cache"))


@pytest.fixture
def project(tmp_path):
    """Two paired cells, one detector with a prompt, and empty rate files."""
    return Project.standard(tmp_path / "repo")


@pytest.fixture
def server():
    with MockServer() as running:
        yield running


@pytest.fixture
def chat(project, server):
    """The project, with its detector pointed at the mock server."""
    project.detector(adapter={"type": "openai", "model": "m", "base_url": server.url})
    return project


@pytest.fixture(params=["openai", "anthropic"])
def api(chat, request):
    """The same, once for each adapter of a model server."""
    chat.adapter(type=request.param)
    return chat


@pytest.fixture
def red(chat, server):
    """Measured on main; then a prompt that flags every safe twin, rolled."""
    chat.roll()
    chat.commit()
    chat.prompt("Flag everything.\n")
    server.answer = lambda _: completion('[{"about": "style"}, {"about": "runQuery is unsafe"}]')
    chat.roll()
    return chat
