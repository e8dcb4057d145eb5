"""SFTP, to hosts whose keys are known. fsspec's own file system accepts any host key."""

import contextlib
import logging
import os
import shlex
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import paramiko
from fsspec.implementations.sftp import SFTPFileSystem
from fsspec.spec import AbstractBufferedFile
from paramiko.hostkeys import HostKeyEntry, InvalidHostKey

from bridge.core.errors import UsageError

_OWN_HOSTS = "~/.ssh/known_hosts"
_SYSTEM_HOSTS = "/etc/ssh/ssh_known_hosts"
_CONNECT_SECONDS = 15
_SILENCE_SECONDS = 60

# Its thread logs a traceback for each failure that it also raises.
logging.getLogger("paramiko.transport").setLevel(logging.CRITICAL)


def open_sftp(url: str, storage_options: Mapping[str, Any]) -> tuple["SftpFileSystem", str]:
    """`storage_options` are those of paramiko's `connect`, and `known_hosts`."""
    scheme, _, rest = url.partition("://")
    server, _, path = rest.partition("/")  # a file's name may hold #
    address = urlsplit(f"{scheme}://{server}")
    given = {"port": address.port, "username": address.username, "password": address.password}
    options = _from_ssh_config(address.hostname or "")
    options |= {name: unquote(str(value)) for name, value in given.items() if value}
    options |= storage_options
    options.pop("use_listings_cache", None)  # it keeps no listings
    if "password" in options and "key_filename" not in options:
        # Each key that is tried counts as a failed login, and a server allows only a few.
        options = {"allow_agent": False, "look_for_keys": False, **options}
    options["port"] = int(options.get("port", 22))
    return SftpFileSystem(**options), f"/{path}"


def _from_ssh_config(host: str) -> dict[str, Any]:
    path = Path("~/.ssh/config").expanduser()
    if not path.exists():
        return {"host": host}
    found = paramiko.SSHConfig.from_path(str(path)).lookup(host)
    options = {
        "host": found["hostname"],
        "port": found.get("port"),
        "username": found.get("user"),
        "key_filename": [file for file in found.get("identityfile", ()) if Path(file).exists()],
        "known_hosts": found.get("userknownhostsfile", "").partition(" ")[0],
    }
    return {name: value for name, value in options.items() if value}


class SftpFileSystem(SFTPFileSystem):  # type: ignore[misc]
    """fsspec keeps one for each login, so it connects again when its connection has gone."""

    def __init__(self, host: str, **options: Any) -> None:
        self._client: paramiko.SSHClient | None = None
        self._pid = os.getpid()
        self._connecting = threading.Lock()
        self._own = threading.local()
        super().__init__(host, **options)

    @property
    def ftp(self) -> paramiko.SFTPClient:
        """Each thread has a channel of its own, since two on one channel take each other's answers."""
        if self._pid != os.getpid():  # the connection is the parent's
            self._client, self._pid, self._connecting = None, os.getpid(), threading.Lock()
        with self._connecting:
            transport = self._client and self._client.get_transport()
            if not (transport and transport.is_active()):
                self._connect()
            client = self._client
        assert client is not None
        if getattr(self._own, "client", None) is not client or self._own.ftp.sock.closed:
            self._own.ftp = client.open_sftp()
            self._own.ftp.sock.settimeout(_SILENCE_SECONDS)
            self._own.client = client
        return self._own.ftp

    def disconnect(self) -> None:
        if self._client is not None:
            self._client.close()

    def mv(self, old: str, new: str) -> None:
        self.ftp.rename(old, new)  # unlike fsspec's, every server has it, and it never overwrites

    def replace(self, old: str, new: str) -> None:
        self.ftp.posix_rename(old, new)

    def rm_file(self, path: str) -> None:
        self.ftp.remove(path)

    @classmethod
    def _strip_protocol(cls, path: str) -> str:
        return path

    def _open(self, path: str, mode: str = "rb", **_: Any) -> Any:
        if mode == "rb":
            return _Download(self, path)
        return self.ftp.open(path, mode)

    def _connect(self) -> None:
        self.disconnect()
        options = {"timeout": _CONNECT_SECONDS, **self.ssh_kwargs}
        known_hosts = Path(options.pop("known_hosts", _OWN_HOSTS)).expanduser()
        client = paramiko.SSHClient()
        for file in (known_hosts, Path(_SYSTEM_HOSTS)):
            _add_known_hosts(client, file)
        client.set_missing_host_key_policy(_RefuseUnknownHost(self.host, options["port"], known_hosts))
        try:
            self._log_in(client, options, known_hosts)
        except BaseException:
            client.close()
            raise
        self._client = client

    def _log_in(self, client: paramiko.SSHClient, options: dict[str, Any], known_hosts: Path) -> None:
        try:
            client.connect(self.host, **options)
        except paramiko.BadHostKeyException as error:
            name = self.host if options["port"] == 22 else f"[{self.host}]:{options['port']}"
            remove = shlex.join(["ssh-keygen", "-f", str(known_hosts), "-R", name])
            raise UsageError(
                f"the host key of {self.host} has changed, so someone may be posing as it; if its owner "
                f"confirms the fingerprint {error.key.fingerprint}, run `{remove}` and add the host again"
            ) from None
        except paramiko.AuthenticationException:
            transport = client.get_transport()
            if not (transport and transport.is_active()):  # it hung up, and gave no answer
                raise
            # Not an outage to wait for: a server locks an account after some tries.
            raise UsageError(
                f"the SFTP host {self.host} refused the login of {options.get('username', 'this user')}; "
                "check the user, and the password or key"
            ) from None


class _RefuseUnknownHost(paramiko.MissingHostKeyPolicy):  # type: ignore[misc]
    def __init__(self, host: str, port: int, known_hosts: Path) -> None:
        scan = shlex.join(["ssh-keyscan", "-p", str(port), host])
        self._command = f"{scan} >> {shlex.quote(str(known_hosts))}"
        if not known_hosts.parent.exists():
            self._command = f"mkdir -p {shlex.quote(str(known_hosts.parent))} && {self._command}"

    def missing_host_key(self, client: paramiko.SSHClient, hostname: str, key: paramiko.PKey) -> None:
        raise UsageError(
            f"the SFTP host {hostname} is not in known_hosts; have its owner confirm the fingerprint "
            f"{key.fingerprint}, then add it with `{self._command}`"
        )


def _add_known_hosts(client: paramiko.SSHClient, file: Path) -> None:
    """Line by line, since paramiko's reader gives up at one that it does not know, as @cert-authority."""
    if not file.exists():
        return
    for line in file.read_text(errors="replace").splitlines():
        if line.lstrip().startswith(("#", "@")):
            continue
        with contextlib.suppress(InvalidHostKey, paramiko.SSHException, ValueError):
            entry = HostKeyEntry.from_line(line.strip())
            for name in entry.hostnames if entry else ():
                client.get_host_keys().add(name, entry.key.get_name(), entry.key)


class _Download(AbstractBufferedFile):  # type: ignore[misc]
    """Asks for a block's packets all at once. Waiting for each would cost a round trip for every 32 KB."""

    def __init__(self, files: SftpFileSystem, path: str) -> None:
        self._file = None
        self._file = files.ftp.open(path, "rb")
        self._status = self._file.stat()
        super().__init__(files, path, size=self._status.st_size)

    def _fetch_range(self, start: int, end: int) -> bytes:
        assert self._file is not None
        data = b"".join(self._file.readv([(start, min(end, self.size) - start)]))
        now = self._file.stat()
        if (now.st_size, now.st_mtime) != (self._status.st_size, self._status.st_mtime):
            raise OSError("it changed while it was read; import it once it is complete")
        return data

    def close(self) -> None:
        if self._file is not None:
            self._file.close()
        super().close()
