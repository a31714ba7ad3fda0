"""What each recheck concluded: one small file beside its rolls, for the verification record."""

from msgspec import Struct

from rategate import limits
from rategate.domain.model import Detector, Domain
from rategate.errors import FileError
from rategate.storage.parsing import convert, digest, parse


class Recheck(Struct, frozen=True):
    """rechecks/<time>.json."""

    time: str
    passed: bool
    verdict: str
    pairs: int
    prompts: dict[str, str]  # the hash of each detector's prompt and settings, as it was rechecked


def hashes_of(detector: Detector) -> str:
    return digest([detector.prompt_sha256, detector.settings_sha256])[:16]


def last_recheck(domain: Domain) -> Recheck | None:
    """A file that cannot be read is no pass."""
    folder = f"{domain.folder}/rechecks"
    try:
        names = [name for name in domain.tree.entries(folder) if name.endswith(".json")]
        return (
            convert(parse(domain.tree.read(f"{folder}/{names[-1]}", limits.MANIFEST_BYTES)), Recheck) if names else None
        )
    except (ValueError, FileError) as error:
        return Recheck("", False, f"its file cannot be read: {error}", 0, {})
