"""What each release promised. Never edit these tests to make a change pass."""

import collections
import compileall
import functools
import subprocess
import tomllib
from pathlib import Path

import pytest

from tests.fixtures.missing import skip_or_fail
from tests.releases.checkout import TODAY, Checkout

RELEASES = [
    "e69d48c",
    "65f0e2c",
]
SURFACES = sorted(Path(__file__).with_name("surfaces").glob("*.toml"))


@pytest.fixture(scope="session")
def check_out(tmp_path_factory):
    """Gives a commit's own code."""

    @functools.cache
    def checkout_of(commit):
        folder = tmp_path_factory.mktemp(commit)
        archive = subprocess.run(["git", "archive", commit, "bridge"], cwd=TODAY.root, capture_output=True)
        if archive.returncode:
            skip_or_fail(
                f"the release {commit} is not in this checkout: use a git clone, and if it is shallow, "
                f"run git fetch --unshallow ({archive.stderr.decode().strip()})"
            )
        subprocess.run(["tar", "-x"], input=archive.stdout, cwd=folder, check=True)
        compileall.compile_dir(folder, quiet=1)  # for where Python is told to write no bytecode
        checkout = Checkout(folder)
        imported = checkout.python("-c", "import bridge; print(bridge.__file__)", cwd=folder.parent)
        assert Path(imported.strip()).is_relative_to(folder)
        return checkout

    return checkout_of


@pytest.fixture(scope="session", params=RELEASES)
def release(request, check_out):
    return check_out(request.param)


@pytest.fixture(scope="session")
def surface():
    """What the releases made public, as data. Each file adds to the lists of the others."""
    whole = collections.defaultdict(dict)
    for path in SURFACES:
        for section, entries in tomllib.loads(path.read_text()).items():
            for name, value in entries.items():
                if name in whole[section]:
                    whole[section][name] += value
                else:
                    whole[section][name] = value
    return dict(whole)


@pytest.fixture
def has_fields(surface):
    return lambda value, kind: set(value) >= set(surface["fields"][kind])
