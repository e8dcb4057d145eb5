"""Moves a file that has landed to the archive. Each step may be repeated after a crash."""

import itertools
import posixpath
import shutil

from bridge.feeds.folder import Folder

_BLOCK_BYTES = 2**22


def archive_file(source: Folder, archive: Folder, path: str, version: str) -> None:
    """A file that is no longer this `version` has not landed, and stays."""
    if not source.has_version(path, version):
        return
    with archive.translated_errors(f"{path} cannot be archived"):
        name, is_copied = _choose_name(source, archive, path)
        if not archive.is_bucket:
            archive.files.makedirs(posixpath.dirname(archive.inside(name)), exist_ok=True)
        if not is_copied:
            if _rename(source, path, archive, name):
                return
            _copy(source, path, archive, name)
    if source.has_version(path, version):
        with source.translated_errors(f"{path} was archived, but cannot be removed"):
            source.files.rm_file(source.inside(path))


def _choose_name(source: Folder, archive: Folder, path: str) -> tuple[str, bool]:
    """The first of a.csv, a.1.csv, ... that is free, or that holds the same bytes already."""
    folder, filename = posixpath.split(path)
    stem, dot, extensions = filename.partition(".")
    name, checksum = path, None
    for number in itertools.count(1):
        if archive.look(name) is None:
            break
        if archive.files.size(archive.inside(name)) == source.files.size(source.inside(path)):
            checksum = checksum or source.hash(path, "sha256")
            if archive.hash(name, "sha256") == checksum:
                return name, True
        name = posixpath.join(folder, f"{stem}.{number}{dot}{extensions}")
    return name, False


def _rename(source: Folder, path: str, archive: Folder, name: str) -> bool:
    """False where the file must be copied, as between two disks."""
    if source.files is not archive.files or source.is_bucket:
        return False
    try:
        archive.rename(source.inside(path), archive.inside(name))
    except OSError:
        return False
    return True


def _copy(source: Folder, path: str, archive: Folder, name: str) -> None:
    if source.files is archive.files and source.is_bucket:
        source.files.cp_file(source.inside(path), archive.inside(name))
        return
    # Under another name until it is whole. The copy after a crash overwrites what that left.
    folder, filename = posixpath.split(archive.inside(name))
    partial = posixpath.join(folder, f".{filename}.partial")
    with source.open(path) as original, archive.files.open(partial, "wb") as copy:
        shutil.copyfileobj(original, copy, _BLOCK_BYTES)
    archive.rename(partial, archive.inside(name))
