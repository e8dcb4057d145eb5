"""The package is on no index, where a stranger could own its name. Nothing may advise installing by name."""

import re

import pytest

from tests.sites import REPOSITORY

NAME = r"fanout[-_.]bridge"
BY_NAME = re.compile(rf"{NAME}\[|(pip3?|pipx|uv|poetry) (install|add) (-\S+ )*['\"]?{NAME}(?![\w/])", re.I)
PLACES = ("*.md", "docs/**/*.md", "bridge/**/*.py", "bridge/**/*.html", "dags/**/*.py", "devstack/**/*.py")


@pytest.mark.parametrize(
    ("text", "is_by_name"),
    [
        ("Install `fanout-bridge[airflow]`", True),
        ("install fanout-bridge[{extra}]", True),
        ("pip install --upgrade fanout_bridge", True),
        ("uv add 'fanout-bridge'", True),
        ('in a clone of fanout-bridge, run pip install ".[ui]"', False),
        ("pip install fanout_bridge/dist/some.whl", False),
    ],
)
def test_advice_to_install_by_name_is_recognised(text, is_by_name):
    assert bool(BY_NAME.search(text)) == is_by_name


@pytest.mark.parametrize("place", PLACES)
def test_nothing_advises_installing_by_name(place):
    files = list(REPOSITORY.glob(place))
    assert files
    assert [file for file in files if BY_NAME.search(file.read_text())] == []
