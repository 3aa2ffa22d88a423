"""A checksum of a shard's files. Edge trusts whatever it loads, so only a shard that matches its seal is opened."""

import errno
import os
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from cragline.core.record import digest

_SEAL = "seal"
#: Edge writes this file afresh, from the segments, each time that it loads a shard.
_REWRITTEN = "edge_config.json"
_BLOCK = 1 << 16
_ZEROS = bytes(_BLOCK)


def seal(folder: Path) -> None:
    """Record the files as they are now. They must be flushed."""
    if not (folder / _SEAL).exists():
        (folder / _SEAL).write_text(_checksum(folder))


def unseal(folder: Path) -> None:
    """Call this before a write, so that a shard whose writer dies is never opened again."""
    (folder / _SEAL).unlink(missing_ok=True)


def is_intact(folder: Path) -> bool:
    try:
        return (folder / _SEAL).read_bytes() == _checksum(folder).encode()
    except OSError:
        return False


def _checksum(folder: Path) -> str:
    files = (path for path in folder.rglob("*") if path.is_file() and path.name not in (_SEAL, _REWRITTEN))
    return digest({path.relative_to(folder).as_posix(): [path.stat().st_size, _crc(path)] for path in files})


def _crc(path: Path) -> int:
    """Blocks of zeros do not count, so that a sparse file and a plain copy of it agree."""
    crc = 0
    with path.open("rb", buffering=0) as file:
        for offset, block in _written_blocks(file):
            if block != _ZEROS[: len(block)]:
                crc = zlib.crc32(block, zlib.crc32(offset.to_bytes(8), crc))
    return crc


def _written_blocks(file: BinaryIO) -> Iterator[tuple[int, bytes]]:
    """Most of a small shard is holes, which are skipped where the system can find them."""
    offset = 0
    while True:
        try:
            offset = file.seek(offset, getattr(os, "SEEK_DATA", os.SEEK_SET)) // _BLOCK * _BLOCK
        except OSError as error:
            if error.errno == errno.ENXIO:
                return
            raise
        file.seek(offset)
        if not (block := file.read(_BLOCK)):
            return
        yield offset, block
        offset += _BLOCK
