"""Folders of built models. One is either whole or made again, and only one process makes it."""

import json
import shutil
import zlib
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

from cragline.core.errors import ModelLoadError
from cragline.core.record import digest
from cragline.models.encoders import settings
from cragline.models.encoders.sources import Source

#: Part of every folder's name. Raise it when a build would give other files.
FORMAT = 3

_MANIFEST = "manifest.json"


def place(source: Source, role: str) -> Path:
    label = Path(source.name).name.partition("@")[0][:60]
    key = digest([source.fingerprint(), role])[:12]
    return settings.cache_folder() / "models" / f"{label}-{settings.precision()}-v{FORMAT}-{key}"


def ensure(folder: Path, fill: Callable[[Path], None]) -> None:
    """Make `folder` by calling `fill` on an empty one, unless it is whole already."""
    if is_whole(folder):  # needs no lock, so a full cache may be read-only
        return
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{folder}.lock"):
            if not is_whole(folder):
                _make(folder, fill)
    except OSError as error:
        raise ModelLoadError(
            f"Cannot write to {folder.parent} ({error.strerror}); run `cragline prepare` where it can be written, "
            "or set CRAGLINE_CACHE to a writable folder with room."
        ) from error


def is_whole(folder: Path) -> bool:
    try:
        files = json.loads((folder / _MANIFEST).read_bytes())
        return bool(files) and all(_is_unchanged(folder / name, *stamp) for name, stamp in files.items())
    except (OSError, ValueError, TypeError, AttributeError):
        return False


def _make(folder: Path, fill: Callable[[Path], None]) -> None:
    draft = Path(f"{folder}.draft")
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir()
    try:
        fill(draft)
        stamps = {
            path.name: (path.stat().st_size, path.stat().st_mtime_ns, _checksum(path)) for path in draft.iterdir()
        }
        (draft / _MANIFEST).write_text(json.dumps(stamps))
        shutil.rmtree(folder, ignore_errors=True)
        draft.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _is_unchanged(path: Path, size: int, modified: int, checksum: int) -> bool:
    """A file is read through only if it has been touched, as by copying the cache."""
    status = path.stat()
    return status.st_size == size and (status.st_mtime_ns == modified or _checksum(path) == checksum)


def _checksum(path: Path) -> int:
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            checksum = zlib.crc32(block, checksum)
    return checksum
