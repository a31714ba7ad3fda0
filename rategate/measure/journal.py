"""A run's evidence files: new ones only, and each roll on disk as soon as it lands."""

import os
import time
from io import FileIO
from pathlib import Path

from rategate import limits
from rategate.domain.model import Domain
from rategate.domain.rolls import RollLine, encode
from rategate.storage.files import writing


class Journal:
    def __init__(self, domain: Domain) -> None:
        self.domain = domain
        self.files: dict[str, tuple[str, FileIO]] = {}

    def add(self, detector: str, roll: RollLine) -> None:
        """A write that fails takes its half line back, and raises."""
        if detector not in self.files or self.files[detector][1].tell() > limits.LOG_BYTES // 4:
            self._open(detector)
        name, file = self.files[detector]
        line, end = encode([roll]), file.tell()
        with writing(name):
            try:
                while line:
                    line = line[file.write(line) :]
            except OSError:
                file.seek(file.truncate(end))
                raise

    def close(self) -> None:
        for detector in list(self.files):
            self._close(detector)

    def _open(self, detector: str) -> None:
        if detector in self.files:
            self._close(detector)
        stamp = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
        name = f"{self.domain.rolls_folder(detector)}/{stamp}-{os.urandom(4).hex()}.jsonl"
        real = Path(self.domain.tree.locate(name))
        with writing(name):
            real.parent.mkdir(parents=True, exist_ok=True)
            self.files[detector] = name, FileIO(real, "x")

    def _close(self, detector: str) -> None:
        name, file = self.files.pop(detector)
        with writing(name), file:
            os.fsync(file.fileno())
