"""Give each job on a scene its stage."""

from collections.abc import Iterable
from pathlib import Path

from msgspec.structs import replace

from rategate.measure.plan import Job
from rategate.measure.scenes.stage import Stage, stage_of
from rategate.storage.parsing import digest, sha256
from rategate.storage.tree import Tree


class Staging:
    """Detectors that bind the same files share a stage."""

    def __init__(self, tree: Tree, folder: Path) -> None:
        self.tree, self.folder = tree, folder
        self._stages: dict[str, Stage] = {}

    def prepare(self, jobs: Iterable[Job]) -> list[str]:
        """Returns what must be said of the stages that are new."""
        warnings = []
        for job in jobs:
            scene, detector = job.cell.scene, job.detector
            if scene is None:
                continue
            binds = {detector.copy_names[name]: sha256(data) for name, data in detector.binds.items()}
            key = digest([job.request.artifact.sha256, binds, detector.manifest.binds])
            if key not in self._stages:
                side = job.cell.scene_side(job.pair.axis)
                self._stages[key] = stage_of(scene, side, detector, self.tree, self.folder / key)
                warnings += self._stages[key].warnings
            job.request = replace(job.request, stage=self._stages[key])
        return list(dict.fromkeys(warnings))
