"""End the programs that rategate started, also when rategate itself is killed.

A killed process runs no clean-up, and an agent that it leaves behind goes on making paid requests. So a small
process, the keeper, is told of each program through a pipe. The system closes that pipe however rategate ends, and
the keeper then ends whatever still runs. This file is its whole program.
"""

import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil


class Keeper(subprocess.Popen[bytes]):
    """The keeper has a session of its own, so a signal to rategate's process group does not reach it."""

    def __init__(self) -> None:
        command = [sys.executable, "-P", __file__]
        super().__init__(command, bufsize=0, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, start_new_session=True)

    @contextmanager
    def keeping(self, program: subprocess.Popen[bytes]) -> Iterator[None]:
        """End a program when this block ends, or when rategate does."""
        try:
            self._tell(f"started {program.pid}\n")
            yield
        finally:
            _end(program.pid, is_running=program.poll() is None)
            self._tell(f"ended {program.pid}\n")
            program.wait()

    def _tell(self, line: str) -> None:
        assert self.stdin
        with suppress(BrokenPipeError):  # somebody ended the keeper, which is no reason to lose a paid answer
            self.stdin.write(line.encode())


def _end(pid: int, is_running: bool = True) -> None:
    """End a program, its descendants, and any orphan that is left in its group."""
    if is_running:
        with suppress(psutil.Error):
            program = psutil.Process(pid)
            for process in [program, *program.children(recursive=True)]:
                with suppress(psutil.Error):
                    process.kill()
    if hasattr(os, "killpg"):
        with suppress(OSError):
            os.killpg(pid, signal.SIGKILL)


if __name__ == "__main__":
    running = set()
    for event, pid in map(str.split, sys.stdin):
        if event == "started":
            running.add(pid)
        else:
            running.remove(pid)
    for pid in running:
        _end(int(pid))
