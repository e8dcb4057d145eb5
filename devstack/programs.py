"""Find the servers' programs, which packages often put off PATH."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

CONDA_PREFIX = Path(__file__).parent.parent / ".run" / "conda"


class NotInstalled(Exception):
    """A server's program is missing. The message says what to install."""


@dataclass(frozen=True)
class Program:
    name: str
    debian: str | None = None
    conda: str | None = None
    # Glob patterns below the root folder, tried before PATH.
    folders: tuple[str, ...] = ()

    def find(self) -> Path | None:
        folders = [
            str(folder)
            for pattern in self.folders
            for folder in sorted(Path("/").glob(pattern), reverse=True)
        ]
        folders += [*os.get_exec_path(), "/usr/sbin", str(CONDA_PREFIX / "bin")]
        found = shutil.which(self.name, path=os.pathsep.join(folders))
        return Path(found) if found else None

    def path(self) -> Path:
        if found := self.find():
            return found
        raise NotInstalled(self.advice)

    @property
    def advice(self) -> str:
        package = f"{self.debian} (Debian)" if self.debian else f"{self.conda} (conda-forge)"
        return f"{self.name} was not found: install {package}"
