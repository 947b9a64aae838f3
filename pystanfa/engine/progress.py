"""The progress bar of every long run."""

from typing import Any


def progress_bar(progress: bool | None, **options: Any) -> Any:
    """A tqdm bar: shown at once if `progress`, never if it is False, and else after two seconds."""
    from tqdm import tqdm

    return tqdm(disable=progress is False, delay=0 if progress else 2, leave=False, **options)
