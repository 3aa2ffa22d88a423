"""Fetches a repository's files from Hugging Face."""

import hashlib
import re
from pathlib import Path
from typing import Any

from huggingface_hub import HfApi, ModelInfo, hf_hub_download, snapshot_download
from huggingface_hub.errors import HfHubHTTPError
from huggingface_hub.utils import parse_ratelimit_headers  # type: ignore[attr-defined]
from tenacity import RetryCallState, retry, retry_if_exception, stop_after_attempt

from cragline.core.errors import ModelLoadError
from cragline.core.headers import retry_after
from cragline.models.encoders import progress, settings
from cragline.models.encoders.sources import GRAPHS, Repository

#: In the order of choice.
_WEIGHTS = ("model.safetensors", *GRAPHS)
_SMALL_FILES = (
    *("config.json", "tokenizer.json", "tokenizer_config.json", "special_tokens_map.json"),
    *("vocab.txt", "vocab.json", "merges.txt"),
    *("modules.json", "sentence_bert_config.json", "config_sentence_transformers.json", "1_Pooling/config.json"),
)
_CONNECT_SECONDS = 10
_ATTEMPTS = 4
#: When the hub asks for a longer wait, the user is told so at once.
_LONGEST_WAIT = 60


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
        _describe(repository)
    except Exception as error:
        raise ModelLoadError(_explain(repository, error)) from error


def _refusal(error: BaseException | None) -> tuple[int, float | None]:
    """The status of the hub's reply, or 0 if there was none, and the seconds that it asked us to wait."""
    if isinstance(error, HfHubHTTPError):
        headers = error.response.headers
        limit = parse_ratelimit_headers(headers)
        wait = limit.reset_in_seconds if limit and not limit.remaining else retry_after(headers.get("retry-after", ""))
        return error.response.status_code, wait
    return _refusal(error.__cause__) if error else (0, None)


def _is_busy(error: BaseException) -> bool:
    status, wait = _refusal(error)
    return (status == 429 or status >= 500) and (wait or 0) <= _LONGEST_WAIT


def _wait(state: RetryCallState) -> float:
    _, wait = _refusal(state.outcome.exception() if state.outcome else None)
    return 2.0 ** (state.attempt_number - 1) if wait is None else wait


@retry(retry=retry_if_exception(_is_busy), wait=_wait, stop=stop_after_attempt(_ATTEMPTS), reraise=True)
def _describe(repository: Repository) -> ModelInfo:
    """Unlike a download, this is not tried again when there is no reply, so a missing network is noticed at once."""
    return HfApi().model_info(repository.id, revision=repository.revision, timeout=_CONNECT_SECONDS)


def _from_hub(repository: Repository, afresh: bool) -> Path:
    info = _describe(repository)
    listed = {file.rfilename for file in info.siblings or []}
    weights = next((name for name in _WEIGHTS if name in listed), None)
    if not weights or "config.json" not in listed:
        raise ModelLoadError(
            f"{repository.name} has no model.safetensors or model.onnx with a config.json; name a model that has."
        )
    commit = info.sha or repository.revision
    # The weights come last, so a folder that has them has everything.
    paths = [_fetch(repository, commit, name, afresh) for name in (*_SMALL_FILES, weights) if name in listed]
    return paths[0].parent


def _fetch(repository: Repository, commit: str, name: str, afresh: bool) -> Path:
    options: dict[str, Any] = {"revision": commit, "cache_dir": settings.download_folder(), "force_download": afresh}
    with progress.downloading(repository.id if name in _WEIGHTS else None) as bar:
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
    paths = [path for name in (*_SMALL_FILES, *_WEIGHTS) if (path := folder / name).exists()]
    return folder if any(folder / name in paths for name in _WEIGHTS) and all(map(_is_whole, paths)) else None


def _explain(repository: Repository, error: Exception) -> str:
    status, wait = _refusal(error)
    when = f"in {wait:.0f} seconds" if wait else "later"
    if status == 429:
        return (
            f"Hugging Face is limiting the rate of requests, so {repository.name} was not downloaded; "
            f"try again {when}, or set HF_TOKEN for a higher limit."
        )
    if status >= 500:
        return f"Hugging Face failed to serve {repository.name} (HTTP {status}); try again {when}."
    if status in (401, 403, 404):
        return (
            f"Hugging Face does not serve {repository.name} (HTTP {status}); "
            "check the name and revision, and set HF_TOKEN if the model is private."
        )
    if isinstance(error, OSError) and error.filename:
        return f"Cannot save {repository.name} ({error.strerror}); set CRAGLINE_CACHE to a writable folder with room."
    return (
        f"Cannot reach Hugging Face to download {repository.name}; "
        "connect to the network once, or name a folder that holds the model."
    )
