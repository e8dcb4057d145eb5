"""An SFTP server: OpenSSH. It lets in only the user who runs it, with a key of its own making."""

import getpass
import os
import subprocess
from pathlib import Path

from devstack.process import HOST
from devstack.programs import PROGRAMS
from devstack.server import Server


class SftpServer(Server):
    program = PROGRAMS["sftp"]

    def __init__(self, *, durable: bool = True) -> None:
        super().__init__(durable=durable)
        self.user = getpass.getuser()
        self.client_key = self.folder / "client_key"
        self.known_hosts = self.folder / "known_hosts"

    def url(self, path: Path) -> str:
        return f"sftp://{self.user}@{HOST}:{self.port}{path}"

    def storage_options(self) -> dict[str, object]:
        """They keep a client away from the developer's own keys."""
        return {
            "key_filename": str(self.client_key),
            "known_hosts": str(self.known_hosts),
            "allow_agent": False,
            "look_for_keys": False,
        }

    def create_data(self) -> None:
        super().create_data()
        for name, kind in (("client_key", "ed25519"), ("host_key", "ed25519"), ("older_host_key", "ecdsa")):
            keygen = ["ssh-keygen", "-q", "-t", kind, "-N", "", "-C", "", "-f", self.folder / name]
            subprocess.run(keygen, check=True)
        # Not the key that it offers first, as for a host that was added years ago.
        self.known_hosts.write_text(
            f"[{HOST}]:{self.port} {(self.folder / 'older_host_key.pub').read_text()}"
        )
        if os.geteuid() == 0:
            Path("/run/sshd").mkdir(mode=0o755, exist_ok=True)  # its service would make this

    def command(self) -> list[str | Path]:
        options = [
            f"ListenAddress={HOST}:{self.port}",
            f"HostKey={self.folder / 'host_key'}",
            f"HostKey={self.folder / 'older_host_key'}",
            f"AuthorizedKeysFile={self.client_key}.pub",
            f"AllowUsers={self.user}",
            "AuthenticationMethods=publickey",
            "StrictModes=no",  # the key lies in the temporary folder
            "PidFile=none",
            "Subsystem=sftp internal-sftp",
            "ForceCommand=internal-sftp",
            "DisableForwarding=yes",
        ]
        return [self.executable, "-D", "-e", "-f", os.devnull, *(f"-o{option}" for option in options)]
