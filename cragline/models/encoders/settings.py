"""The environment variables that the local models obey."""

import os
from functools import cache
from pathlib import Path

from cragline.core.errors import UsageError

_CPU_QUOTA = Path("/sys/fs/cgroup/cpu.max")


def cache_folder() -> Path:
    if chosen := os.environ.get("CRAGLINE_CACHE"):
        return Path(chosen).expanduser()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "cragline"


def download_folder() -> Path | None:
    """None stands for Hugging Face's own cache, which other tools may have filled already."""
    # `cragline prepare` deletes it, so it has a name that no folder of the user's has.
    return cache_folder() / "cragline-downloads" if os.environ.get("CRAGLINE_CACHE") else None


def threads() -> int:
    chosen = os.environ.get("CRAGLINE_THREADS", "").strip()
    if not chosen:
        return _cores()
    if not chosen.isdecimal() or int(chosen) < 1:
        raise UsageError(f"CRAGLINE_THREADS is {chosen!r}; set it to a whole number from 1 up, or unset it.")
    return int(chosen)


@cache
def _cores() -> int:
    """A container sees all of its host's cores, whatever share of their time it is allowed."""
    seen = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    try:
        quota, period = map(int, _CPU_QUOTA.read_text().split())
    except (OSError, ValueError):  # no control group, or a quota of "max"
        return seen
    return min(seen, -(-quota // period))


def device() -> str:
    return _one_of("CRAGLINE_DEVICE", "cpu", "cuda")


def precision() -> str:
    """The int8 operators run only on a CPU."""
    return _one_of("CRAGLINE_PRECISION", "int8", "fp32") if device() == "cpu" else "fp32"


def _one_of(variable: str, default: str, other: str) -> str:
    chosen = os.environ.get(variable, "").strip().lower() or default
    if chosen not in (default, other):
        raise UsageError(f"{variable} is {chosen!r}; set it to {default} or {other}.")
    return chosen
