"""The one place where whatever went wrong with a file becomes a ReadError."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cragline.core.errors import ReadError


class Unreadable(Exception):
    """How a reader says no. The message finishes a sentence that begins with the file's name."""


class NoDocument(ReadError):
    """A logo, a font, a program or the like. In a folder it is counted, and is no failure."""


class UnreadPicture(ReadError):
    """A picture that may hold text, when OCR is not installed. In a folder it is reported, and is no failure."""


@contextmanager
def explained(path: Path) -> Iterator[None]:
    try:
        yield
    except Unreadable as why:
        raise ReadError(f"{path} {why}.") from why.__cause__
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise ReadError(f"{path} cannot be opened ({error.strerror}); check the path and its permissions.") from error
    except (ImportError, ReadError):
        raise
    except Exception as error:  # Parsers raise nearly anything at a damaged file.
        kind, cause = path.suffix[1:].upper(), " ".join(str(error).split())[:120].rstrip(".") or type(error).__name__
        raise ReadError(f"{path} is damaged or is not really {kind} ({cause}); open it and save it again.") from error
