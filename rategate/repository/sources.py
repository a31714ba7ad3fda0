"""Where a scene's commits are: in a repository on this machine, or in the cache of a URL."""

import os
import re
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path

from rategate.errors import GitError, RategateError
from rategate.repository import git, lock
from rategate.storage.parsing import sha256

URL = re.compile(r"(https?|ssh|git|file)://[^-\s].*|[\w.]+[\w.-]*@\w[\w.-]*:[^-:].*")
TRANSPORT = re.compile(r"-|[\w+.-]+(::|://)")


def is_url(repo: str) -> bool:
    if URL.fullmatch(repo):
        return True
    if TRANSPORT.match(repo) or not repo.isprintable():
        what = f"`repo` is {repo}, which is neither a path nor an https, ssh, git or file URL"
        raise RategateError(what, "correct it")
    return False


def repository_of(repo: str | None, root: Path, commits: list[str]) -> Path:
    """A URL is fetched only when its cache lacks one of the commits."""
    if repo is None or not is_url(repo):
        return root / (repo or "")
    cache = user_cache_path("rategate") / "repositories" / sha256(repo.encode())[:32]
    cache.parent.mkdir(parents=True, exist_ok=True)
    with lock.held(cache.with_suffix(".lock"), lambda _: None):
        git.run(cache.parent, "init", "--quiet", "--bare", "--template=", cache.name, alone=True)
        if not all(git.commit(cache, ref) for ref in commits):
            _fetch(cache, repo, "+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")
        for ref in commits:
            if not git.commit(cache, ref):
                with suppress(RategateError):  # no branch has it, but a pull request's ref may
                    _fetch(cache, repo, f"{ref}:refs/scenes/{ref}")
    return cache


def objects_of(repo: Path) -> Path:
    """All that is asked of the repository itself, so that none of its settings can write to it or run a command."""
    try:
        return (repo / git.line(repo, "rev-parse", "--git-path", "objects")).resolve()
    except GitError as error:
        raise RategateError(f"no repository at {repo} ({error.what})", "clone it there, or correct `repo`") from None


def _fetch(cache: Path, url: str, *refs: str) -> None:
    """With the user's credentials, but not their hooks."""
    try:
        git.run(
            cache, "-c", f"core.hooksPath={os.devnull}", "fetch", "--quiet", "--no-recurse-submodules", "--", url, *refs
        )
    except GitError as error:
        raise RategateError(f"{url} cannot be fetched: {error.what.partition(': ')[2]}", "correct `repo`") from None
