"""Walking a data set's folders, past the stray files that copying leaves in them."""

import os
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

from PIL import Image

from trispectra_training.errors import DatasetError

_SUFFIXES = {
    ".jpg", ".jpeg", ".jpe", ".jfif", ".jif", ".pjpeg", ".mpo", ".png", ".bmp", ".webp", ".tif",
    ".tiff", ".gif", ".heic", ".heif", ".hif", ".avif", ".pgm", ".ppm", ".pnm",
}  # fmt: skip
_UNREAD_SUFFIXES = {
    ".jxl", ".jxr", ".jp2", ".exr", ".psd", ".svg", ".dng", ".raw", ".cr2", ".cr3", ".nef", ".arw",
    ".orf", ".raf", ".rw2",
}  # fmt: skip


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    """Paths take several times as long to make and to sort, and each asks the disk for its kind."""
    found = os.scandir(folder) if folder.is_dir() else ()
    shown = (each for each in found if not each.name.startswith((".", "__MACOSX", "@eaDir")))
    return sorted(shown, key=lambda each: each.name)


def subfolders(folder: Path) -> list[Path]:
    return [folder / each.name for each in _entries(folder) if _is(each.is_dir)]


def images(folder: Path) -> list[Path]:
    return [folder / each.name for each in _entries(folder) if _suffix(each) in _SUFFIXES]


def passed_over(folder: Path, used: Collection[object]) -> Iterator[Path]:
    """The pictures, at any depth and under any name, that are not among `used`."""
    for entry in _entries(folder):
        if (path := folder / entry.name) in used:
            continue
        if _is(entry.is_file) and _is_picture(entry):
            yield path
        elif _is(entry.is_dir) and not folder.resolve().is_relative_to(path.resolve()):
            yield from passed_over(path, used)


def _is(kind: Callable[[], bool]) -> bool:
    """A link that leads back to itself is of no kind."""
    try:
        return kind()
    except OSError:
        return False


def _suffix(entry: os.DirEntry[str]) -> str:
    return entry.name[entry.name.rfind(".") :].lower()


def _is_picture(entry: os.DirEntry[str]) -> bool:
    if (suffix := _suffix(entry)) in _SUFFIXES or suffix in _UNREAD_SUFFIXES:
        return True
    try:
        with Image.open(entry.path):
            return True
    except Exception as error:  # Pillow's readers raise errors of many types on other files.
        return isinstance(error, Image.DecompressionBombError)


def child(folder: Path, name: str) -> Path:
    """The entry called `name` in any case of letters. It may not exist."""
    if (exact := folder / name).exists():
        return exact
    alike = (each.name for each in _entries(folder) if each.name.lower() == name.lower())
    return folder / next(alike, name)


def summary(folder: Path) -> str:
    names = [each.name + "/" * _is(each.is_dir) for each in _entries(folder)]
    return ", ".join(names[:8]) + f" and {len(names) - 8} more" * (len(names) > 8) or "nothing"


def read_list(path: Path) -> str:
    """The text of one of the lists that say which crops belong to which split."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except FileNotFoundError:
        raise DatasetError(f"expected the list {path}; found {summary(path.parent)}") from None
    except UnicodeDecodeError:
        raise DatasetError(f"{path} is not UTF-8 text") from None
