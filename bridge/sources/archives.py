"""The files in a zip or tar archive. Nothing is ever written under their names."""

import contextlib
import functools
import io
import posixpath
from collections.abc import Callable, Iterator
from typing import IO, TYPE_CHECKING, Any

from bridge.core.errors import SourceError
from bridge.core.redact import describe
from bridge.sources.base import Source, excerpt
from bridge.sources.locations import Location, Tally
from bridge.sources.options import named
from bridge.sources.streams import Stream, check_unpacked_size

if TYPE_CHECKING:
    import zipfile

EXTENSIONS = (".zip", ".tar", ".tgz", ".tbz2", ".txz", ".tar.gz", ".tar.bz2", ".tar.xz", ".tar.zst")
MOST_MEMBERS = 100_000
_TAR_BLOCK = 512


class Member(Location):
    is_cheap_to_open = True

    def __init__(self, archive: str, path: str, size: int, open: Callable[[], Any], tally: Tally) -> None:
        self.path = posixpath.normpath(path.replace("\\", "/")).lstrip("/")
        self.name = f"{archive}/{self.path}".encode(errors="backslashreplace").decode()
        self.filename = posixpath.basename(self.path)
        self.size, self.tally = size, tally
        self._open = open

    def fetch(self) -> None:
        """Holds its bytes, so that it can be read after the archive is closed."""
        with self.open() as file:
            try:
                self._open = functools.partial(io.BytesIO, file.read())
            except Exception as error:  # each way of packing has errors of its own
                raise SourceError(
                    f"{self.name}: the archive is cut short or damaged: {describe(error)}"
                ) from None

    def open(self) -> contextlib.AbstractContextManager[IO[bytes]]:
        try:
            file: IO[bytes] = self._open()
        except Exception as error:  # each way of packing has errors of its own
            if "encrypted" in str(error):
                cause = "it needs a password; unpack it first"
            else:
                cause = describe(error)
            raise SourceError(f"{self.name} cannot be unpacked: {cause}") from None
        return file


def archive_kind(stream: Stream) -> str | None:
    head = stream.peek(_TAR_BLOCK)
    if head.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return "zip"
    if head[257:263] in (b"ustar\0", b"ustar ") and b"\0" in head[:257]:
        return "tar"
    return None


def list_members(stream: Stream, source: Source, stack: contextlib.ExitStack) -> list[Member]:
    """In the order of their names, without folders and what macOS adds. `stack` keeps them open."""
    list_entries = _in_zip if archive_kind(stream) == "zip" else _in_tar
    members: dict[str, Member] = {}
    tally = Tally()
    total = 0
    for count, (path, size, open) in enumerate(list_entries(stream.rewindable(stack), source, stack), 1):
        if count > MOST_MEMBERS:
            raise source.refusal(f"it holds more than {MOST_MEMBERS:,} files; unpack it first")
        total += size
        check_unpacked_size(source, total)
        member = Member(source.name, path, size, open, tally)
        if member.path.startswith("__MACOSX/") or member.filename.startswith(("._", ".DS_Store")):
            continue
        if members.setdefault(member.path, member) is not member:
            raise source.refusal(f"it holds {excerpt(member.path)} twice; unpack it, and keep the right one")
    return [members[path] for path in sorted(members)]


def listed(members: list[Member]) -> str:
    names = [excerpt(member.path) for member in members[:3]]
    if len(members) > 3:
        names.append("...")
    return ", ".join(names)


def open_zip(file: IO[bytes], source: Source) -> "zipfile.ZipFile":
    import zipfile

    try:
        return zipfile.ZipFile(file)
    except (zipfile.BadZipFile, OSError, ValueError, NotImplementedError):
        size = file.seek(0, io.SEEK_END)
        raise source.refusal(f"it is cut short or damaged: its {size:,} bytes end in no zip index") from None


_Entry = tuple[str, int, Callable[[], Any]]  # its path, its size, and what opens it


def _in_zip(file: IO[bytes], source: Source, stack: contextlib.ExitStack) -> Iterator[_Entry]:
    archive = stack.enter_context(open_zip(file, source))
    names = archive.namelist()
    if "xl/workbook.xml" in names:
        advice = "end its name in .xlsx"
        if "format" in source.decisions:
            advice = f"set {named('format')} to xlsx"
        raise source.refusal(f"this is an Excel workbook; {advice}")
    if "[Content_Types].xml" in names or "META-INF/manifest.xml" in names:
        raise source.refusal("this is an Office or OpenDocument file, but no .xlsx; save it as .xlsx or .csv")
    for entry in archive.infolist():
        if not entry.is_dir():
            yield entry.filename, entry.file_size, functools.partial(archive.open, entry)


def _in_tar(file: IO[bytes], source: Source, stack: contextlib.ExitStack) -> Iterator[_Entry]:
    import tarfile

    try:
        archive = stack.enter_context(tarfile.TarFile(fileobj=file))
        for entry in archive:
            if not entry.isdir():  # a link opens as the file that it names, or is refused
                yield entry.name, entry.size, functools.partial(archive.extractfile, entry)
        # The library takes a missing or damaged header for the end.
        file.seek(archive.offset)
        if file.read(_TAR_BLOCK) != bytes(_TAR_BLOCK):
            raise tarfile.ReadError("it has no end mark")
    except (tarfile.TarError, ValueError) as error:
        raise source.refusal(f"the tar archive is cut short or damaged: {error}") from None
