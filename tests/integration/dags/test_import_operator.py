"""What `ImportOperator` decides before any wait. This needs Airflow's library, and no server."""

import json

import pytest

from tests.fixtures.catalog import DagFolder

pytestmark = pytest.mark.xdist_group("import_operator")


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = DagFolder(tmp_path_factory.mktemp("operator"))
    ledger = f"sqlite:///{folder.home}/ledger.db"
    ended = folder.run("tests.integration.dags.run_import_operator", BRIDGE_DATABASE_URL=ledger)
    assert ended.returncode == 0, ended.stdout + ended.stderr
    return json.loads((folder.home / "results.json").read_text())


def test_rows_load_once_for_a_dag_run_even_if_they_differ_on_a_later_try(results):
    assert results["same"]["report"]["already_loaded"]
    assert results["reordered"]["report"]["already_loaded"]
    assert "set if_changed to 'load'" in results["changed"]["failure"]
    assert results["chosen"]["report"]["id"] != results["first"]["report"]["id"]


def test_an_import_that_has_failed_already_fails_a_task_that_does_not_wait(results):
    assert "line 3" in results["ragged"]["failure"]


def test_an_asset_event_has_the_counts_and_nothing_that_quotes_the_file(results):
    assert results["warned"]["report"]["warnings"]
    assert results["warned"]["event"]["rows"] == 1
    assert not results["warned"]["event"].keys() & {"error", "warnings"}


def test_the_daily_dag_keeps_its_source_out_of_xcom(results):
    assert not results["wait_pushes_its_source"]


def test_an_imports_options_are_arguments_of_the_operator_and_of_the_daily_dag(results):
    assert results["shaped"]["counts"] == [2, 1, 1]
    assert "asks for 3" in results["short"]["failure"]
    assert results["daily_options"].keys() == {"atomic", "transform", "rename", "types"}


def test_the_daily_dag_waits_for_a_folders_marker(results):
    assert results["daily_wait"] == ["{{ ds }}", "DONE"]


def test_the_operator_takes_a_feeds_settings_and_its_poll_knows_the_file(results):
    report = results["of_feed"]["report"]
    assert (results["of_feed"]["counts"], report["backend"]) == ([1, 1, 0], "local")
    assert [file for file, _ in results["polled"]] == ["1.csv", "2.csv"]
    assert results["polled"][0][1] == report["id"]
    assert "has a database_url of its own" in results["other_ledger"]["failure"]


def test_a_changed_slice_is_replaced_when_asked(results):
    _, refused, replaced = results["slices"]
    assert "set if_changed to 'replace'" in refused["failure"]
    assert replaced["counts"] == [1, 1, 0]


def test_a_daily_dag_that_would_replace_other_rows_than_meant_is_refused(results):
    advice = ["give day_column", "must be 'refuse' or 'replace'", "cannot be 'upsert'", "needs a table"]
    for words, message in zip(advice, results["mistakes"], strict=True):
        assert words in message
