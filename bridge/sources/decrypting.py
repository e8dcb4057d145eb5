"""Decrypts a `.gpg` or `.pgp` file through GnuPG as it is read. The clear text only passes through a pipe."""

import contextlib
import io
import logging
import os
import threading
from collections.abc import Iterator
from typing import IO, Any

from bridge.core.errors import SourceError, UsageError, missing_extra
from bridge.sources.locations import CutShort, Location

_EXTENSIONS = (".gpg", ".pgp")
_PASSPHRASE = "BRIDGE_GPG_PASSPHRASE"
_BLOCK_BYTES = 2**16
# Never ask a person for a passphrase, or a key server for a key.
_GPG_OPTIONS = ["--pinentry-mode", "loopback", "--no-auto-key-retrieve", "--disable-dirmngr"]


def is_encrypted(location: Location) -> bool:
    return location.filename.lower().endswith(_EXTENSIONS)


class Decrypted(Location):
    def __init__(self, encrypted: Location) -> None:
        self._encrypted = encrypted
        self.name = encrypted.name
        self.filename = encrypted.filename.rpartition(".")[0]

    @contextlib.contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        gpg = _start_gnupg()
        with self._encrypted.open() as file, _Decryption(gpg, file, self._encrypted) as clear:
            try:
                yield clear  # type: ignore[misc]
            except SourceError:
                clear.read_to_end()  # damage explains a fault in the rows better than the reader can
                raise
            clear.read_to_end()  # the integrity check comes last, and a reader may have stopped before it


def _start_gnupg() -> Any:
    try:
        import gnupg
    except ModuleNotFoundError:
        raise missing_extra("reading an encrypted file", "gpg") from None
    try:
        gpg = gnupg.GPG(options=_GPG_OPTIONS)
    except (OSError, ValueError):
        raise UsageError(
            "reading an encrypted file needs GnuPG: install it, so that `gpg` is on PATH"
        ) from None
    logging.getLogger("gnupg").setLevel(logging.CRITICAL)  # it logs a traceback for what we explain
    gpg.buffer_size = _BLOCK_BYTES
    return gpg


class _Ciphertext:
    """Keeps a failure to read, which python-gnupg would take for the end of the file."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self.error: Exception | None = None
        self.is_wanted = True

    def read(self, size: int) -> bytes:
        try:
            if self.is_wanted:
                return self._file.read(size)
        except Exception as error:  # each file system has errors of its own
            self.error = error
        return b""


class _Decryption(io.RawIOBase):
    def __init__(self, gpg: Any, file: IO[bytes], location: Location) -> None:
        self._location = location
        self._ciphertext = _Ciphertext(file)
        self._statuses: set[str] = set()
        reading, writing = os.pipe()
        self._clear = os.fdopen(reading, "rb")
        self._thread = threading.Thread(target=self._decrypt, args=(gpg, writing), daemon=True)
        self._thread.start()

    def read(self, size: int = -1, /) -> bytes:
        data = self._clear.read(size)
        if size and not data:
            self._thread.join()
            self._raise_unless_whole()
        return data

    def read_to_end(self) -> None:
        while self.read(_BLOCK_BYTES):
            pass

    def close(self) -> None:
        if not self.closed:
            self._ciphertext.is_wanted = False
            with self._clear:
                while self._clear.read(_BLOCK_BYTES):
                    pass
            self._thread.join()
        super().close()

    def _decrypt(self, gpg: Any, writing: int) -> None:
        # GnuPG stops reading a file that it has no key for, and python-gnupg then raises with no result.
        result = gpg.result_map["crypt"](gpg)
        result.handle_status = lambda status, _: self._statuses.add(status)
        gpg.result_map = {**gpg.result_map, "crypt": lambda _: result}
        with os.fdopen(writing, "wb") as pipe, contextlib.suppress(BrokenPipeError):

            def pass_on(data: bytes) -> bool:
                pipe.write(data)
                return False  # python-gnupg is not to keep it

            gpg.on_data = pass_on
            gpg.decrypt_file(self._ciphertext, passphrase=os.environ.get(_PASSPHRASE) or None)

    def _raise_unless_whole(self) -> None:
        name, statuses = self._location.name, self._statuses
        if self._ciphertext.error is not None:
            raise CutShort(f"{name}: reading was cut short: {self._location.explain(self._ciphertext.error)}")
        if "BADSIG" in statuses:
            raise SourceError(f"{name}: its signature does not match its content, so nothing was loaded")
        if "DECRYPTION_OKAY" in statuses and not statuses & {"DECRYPTION_FAILED", "BADMDC"}:
            return
        if "DECRYPTION_KEY" in statuses or {"DECRYPTION_INFO", "PLAINTEXT"} <= statuses:
            raise SourceError(f"{name}: it fails its integrity check, so it is damaged or cut short")
        if statuses & {"ENC_TO", "NEED_PASSPHRASE_SYM"}:
            raise UsageError(
                f"{name}: GnuPG has no key that opens it; import the secret key with `gpg --import`, "
                f"and put any passphrase in {_PASSPHRASE}"
            )
        raise SourceError(f"{name}: it is not encrypted with OpenPGP, or is damaged at its start")
