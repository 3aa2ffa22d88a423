"""Fetches a repository's files from Hugging Face."""

import hashlib
import re
from pathlib import Path
from typing import Any

from huggingface_hub import HfApi, hf_hub_download, snapshot_download
from huggingface_hub.errors import HfHubHTTPError

from cragline.core.errors import ModelLoadError
from cragline.models.encoders import progress, settings
from cragline.models.encoders.sources import Repository

_WEIGHTS = "model.safetensors"
_SMALL_FILES = (
    *("config.json", "tokenizer.json", "tokenizer_config.json", "special_tokens_map.json"),
    *("vocab.txt", "vocab.json", "merges.txt"),
    *("modules.json", "sentence_bert_config.json", "config_sentence_transformers.json", "1_Pooling/config.json"),
)
_CONNECT_SECONDS = 10


def download(repository: Repository, *, afresh: bool = False) -> Path:
    """The folder that holds the repository's files. With `afresh`, copies from before are not trusted."""
    try:
        return _from_hub(repository, afresh)
    except ModelLoadError:
        raise
    except Exception as error:  # the hub's client lets through the errors of whichever HTTP library it is built on
        if not afresh and (folder := _already_here(repository)):
            return folder
        raise ModelLoadError(_explain(repository, error)) from error


def require_reachable(repository: Repository) -> None:
    try:
        HfApi().model_info(repository.id, revision=repository.revision, timeout=_CONNECT_SECONDS)
    except Exception as error:
        raise ModelLoadError(_explain(repository, error)) from error


def _from_hub(repository: Repository, afresh: bool) -> Path:
    # Unlike a download, this call is not retried, so a missing network is noticed at once.
    info = HfApi().model_info(repository.id, revision=repository.revision, timeout=_CONNECT_SECONDS)
    listed = {file.rfilename for file in info.siblings or []}
    if _WEIGHTS not in listed or "config.json" not in listed:
        raise ModelLoadError(f"{repository.name} has no model.safetensors with a config.json; name a model that has.")
    commit = info.sha or repository.revision
    # The weights come last, so a folder that has them has everything.
    paths = [_fetch(repository, commit, name, afresh) for name in (*_SMALL_FILES, _WEIGHTS) if name in listed]
    return paths[0].parent


def _fetch(repository: Repository, commit: str, name: str, afresh: bool) -> Path:
    options: dict[str, Any] = {"revision": commit, "cache_dir": settings.download_folder(), "force_download": afresh}
    with progress.downloading(repository.id if name == _WEIGHTS else None) as bar:
        path = Path(hf_hub_download(repository.id, name, tqdm_class=bar, **options))
    return path if afresh or _is_whole(path) else _fetch(repository, commit, name, afresh=True)


def _is_whole(path: Path) -> bool:
    """The hub's cache names a large file by its SHA-256, and a small one as git does. Half a word list still parses."""
    expected = path.readlink().name if path.is_symlink() else ""
    if re.fullmatch("[0-9a-f]{40}", expected):
        data = path.read_bytes()
        return hashlib.sha1(b"blob %d\0%b" % (len(data), data), usedforsecurity=False).hexdigest() == expected
    if re.fullmatch("[0-9a-f]{64}", expected):
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest() == expected
    return True


def _already_here(repository: Repository) -> Path | None:
    try:
        found = snapshot_download(
            repository.id, revision=repository.revision, cache_dir=settings.download_folder(), local_files_only=True
        )
    except OSError:
        return None
    folder = Path(found)
    paths = [path for name in (*_SMALL_FILES, _WEIGHTS) if (path := folder / name).exists()]
    return folder if folder / _WEIGHTS in paths and all(map(_is_whole, paths)) else None


def _explain(repository: Repository, error: Exception) -> str:
    if isinstance(error, HfHubHTTPError) and error.response.status_code in (401, 403, 404):
        return (
            f"Hugging Face does not serve {repository.name} (HTTP {error.response.status_code}); "
            "check the name and revision, and set HF_TOKEN if the model is private."
        )
    if isinstance(error, OSError) and error.filename:
        return f"Cannot save {repository.name} ({error.strerror}); set CRAGLINE_CACHE to a writable folder with room."
    return (
        f"Cannot reach Hugging Face to download {repository.name}; "
        "connect to the network once, or name a folder that holds the model."
    )
