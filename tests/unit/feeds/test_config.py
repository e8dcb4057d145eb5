"""The settings file: what it accepts, and how it refuses."""

import dataclasses
import json
from pathlib import Path

import jsonschema
import pytest
import yaml

from bridge import UsageError
from bridge.client.groups import OPTION_GROUPS
from bridge.feeds.config import Config
from bridge.feeds.keys import declared_keys
from devstack.feed_schema import PATH, schema_text

HEAD = "feeds:\n  orders:\n    source: in\n    table: orders\n"


def read(*lines, head=HEAD):
    Path("fanout.yaml").write_text(head + "".join(f"    {line}\n" for line in lines))
    config = Config()
    return config.feed(*config.choose())


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("lineag: true", "no key 'lineag' in the feed 'orders'; did you mean 'lineage'?"),
        ("chunk-size: 5", "did you mean 'chunk_size'?"),
        ("mode: upsrt", "not 'upsrt'; did you mean 'upsert'?"),
        ("backend: cellery", "did you mean 'celery'?"),
        ("chunk_size: many", "chunk_size must be a whole number"),
        ("chunk_size: 0", "chunk_size must be a whole number of at least 1"),
        ("lineage: maybe", "lineage must be true or false"),
        ("rename: [a, b]", "rename must be a mapping"),
        ("key: [id]", "key is only for"),
        ("table: other", "'table' is given twice"),
        ("due: 0 6 * *", "due must be a cron expression"),
        ("due: 0 6 30 2 *", "due must be a cron expression"),
        ("timezone: Berlin", "timezone"),
        ("settle: -1", "settle must be"),
        ("settle: .nan", "settle must be"),
        ("files: {day}.csv", "put quotes around"),
        ("constants: {day: {day}}", "put quotes around"),
        ('constants: {day: "{day}"}', "constants has {day}, but can use {file}"),
        ('files: "{day:%Q}.csv"', "the date format '%Q'"),
        ('files: "{day.csv"', "a stray {"),
        ("files: ../x.csv", "within the source's folder"),
        ('marker: "{day}.done"', "marker has {day}"),
        ("if_changed: replace", "only with a mode that replaces"),
        ("force: true", "force would load a file again"),
        ("archive: ./in/", "archive must be another folder"),
        ("transform: tidy", "MODULE:NAME"),
        ('params: {token: "${API_TOKEN}"}', "kept in the ledger"),
    ],
)
def test_a_wrong_key_or_value_is_refused_with_its_line(line, said):
    with pytest.raises(UsageError, match=r"fanout\.yaml, line 5: ") as refusal:
        read(line)
    assert said in str(refusal.value)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "has no feed"),
        ("feed:\n  a: {}\n", "line 1: there is no key 'feed'.*'feeds'"),
        ("feeds:\n  - a\n", "line 2: feeds must be a mapping"),
        ("feeds:\n  a:\n    table: t\n", "line 2: source is missing"),
        ("feeds:\n  a:\n    source: in\n", "line 2: say where the rows go"),
        ("feeds:\n  a b: {source: in, table: t}\n", "line 2: 'a b' cannot name a feed"),
        ("defaults:\n  mode: add\n" + HEAD, "line 2: mode must be"),
        (HEAD + "    params: &a {x: *a}\n", "nested more than"),
        (HEAD + "\tmode: upsert\n", "line 5: this is not YAML"),
    ],
)
def test_a_wrong_file_is_refused(text, said):
    with pytest.raises(UsageError, match=said):
        read(head=text)


@pytest.mark.parametrize(
    ("line", "value"),
    [
        (
            "constants: {a: NO, b: 007, c: 1.50, d: 2026-01-05, e: 12:30}",
            ["NO", "007", "1.50", "2026-01-05", "12:30"],
        ),
        ("params: {a: 5, b: true, c: '5', d: null, e: [1.5]}", [5, True, "5", None, [1.5]]),
        ("nulls: [NULL, 0, no]", ["NULL", "0", "no"]),
        ("nulls: NA,n/a", ["NA", "n/a"]),
        ("types: zip=text", ["text"]),
        ("sheet: 2026", "2026"),
        ("formats: {day: '%m%d%Y'}", ["%m%d%Y"]),
        ("before_commit: shop:check", "shop:check"),
        ("lineage: yes", True),
        ("min_rows: 70%", "70%"),
        ("chunk_timeout: 5", 5.0),
    ],
)
def test_values_mean_what_was_typed(line, value):
    found = read(line).import_options[line.partition(":")[0]]
    assert (list(found.values()) if isinstance(found, dict) else found) == value


def test_defaults_anchors_and_a_byte_order_mark():
    Path("fanout.yaml").write_text(
        "\ufeffdefaults: {lineage: true, retries: 5, timezone: Asia/Tokyo}\r\n"
        "feeds:\r\n"
        "  a: &a {source: in, table: a, retries: null}\r\n"
        "  b: {<<: *a, table: b}\r\n"
        "  c: {source: in, handler: 'shop:save'}\r\n"
    )
    config = Config()
    a, b, c = (config.feed(name).import_options for name in config.choose())
    assert (a["lineage"], "retries" in a, b["table"]) == (True, False, "b")
    assert ("lineage" in c, c["retries"]) == (False, 5)
    assert (a["timezone"], "timezone" in c, config.feed("c").timezone) == ("Asia/Tokyo", False, "Asia/Tokyo")


def test_paths_are_relative_to_the_file(tmp_path, monkeypatch):
    Path("etc").mkdir()
    more = "    archive: ../done\n    target: duckdb:///w.duckdb\n    storage_options: {known_hosts: hosts}\n"
    Path("etc/feeds.yaml").write_text(HEAD + more)
    monkeypatch.setenv("BRIDGE_CONFIG", "etc/feeds.yaml")
    feed = Config().feed("orders")
    assert (feed.options.source, feed.options.archive) == (f"{tmp_path}/etc/in", f"{tmp_path}/done")
    assert feed.import_options["target"] == f"duckdb:///{tmp_path}/etc/w.duckdb"
    assert feed.import_options["database_url"] == f"sqlite:///{tmp_path}/etc/bridge.sqlite"
    assert feed.import_options["storage_options"] == {"known_hosts": f"{tmp_path}/etc/hosts"}


def test_variables(monkeypatch):
    head = HEAD.replace("in\n", "sftp://me:${PASSWORD}@host/${FOLDER}\n")
    with pytest.raises(UsageError, match="line 3: the variable PASSWORD is not set"):
        read(head=head)
    assert Config().choose() == ["orders"]
    for name, value in {"PASSWORD": "a/b@c", "FOLDER": "x/y", "SIZE": "7"}.items():
        monkeypatch.setenv(name, value)
    feed = read("chunk_size: ${SIZE}", head=head)
    assert (feed.options.source, feed.import_options["chunk_size"]) == ("sftp://me:a%2Fb%40c@host/x/y", 7)


def test_every_option_of_an_import_is_a_key_in_the_shipped_schema():
    assert PATH.read_text() == schema_text(), "run make format"
    schema = json.loads(schema_text())
    options = {field.name for group in OPTION_GROUPS for field in dataclasses.fields(group)}
    assert options < schema["$defs"]["feed"]["properties"].keys() == declared_keys().keys()
    validator = jsonschema.Draft202012Validator(schema)
    assert validator.is_valid(yaml.safe_load(HEAD + "    key: a,b\n    retries: ${N}\n    min_rows: 5"))
    for wrong in ("lineag: true", "retries: many"):
        assert not validator.is_valid(yaml.safe_load(f"{HEAD}    {wrong}"))
