import re
import time
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from bridge import SourceError
from bridge.core.settings import Settings
from bridge.ledger.ledger import Ledger
from bridge.web import metrics
from tests.sites import REPOSITORY, eventually, numbers_file


def samples(text):
    found = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
    return {(each.name.removeprefix("fanout_"), *each.labels.values()): each.value for each in found}


def scrape(site):
    return samples(metrics.Metrics(Ledger(Settings.load(**site.settings))).text().decode())


def test_each_table_has_its_times_and_counts(local_on_each_database):
    site, began = local_on_each_database, time.time()
    table = site.new_table()
    Path("some.csv").write_text("n\n1\n2\nthree\n")
    site.schedule("some.csv", table=table, max_rejects=1).wait()
    with pytest.raises(SourceError):
        site.schedule("absent.csv", table="never")
    found = scrape(site)
    assert began < found["last_success_timestamp_seconds", table] < time.time()
    assert began < found["last_failure_timestamp_seconds", "never"] < time.time()
    assert found["last_success_timestamp_seconds", "never"] == 0
    assert (found["rows_done", table], found["rows_rejected", table]) == (2, 1)
    counted = {key[1:]: count for key, count in found.items() if key[0] == "imports" and count}
    assert counted == {("succeeded", table): 1, ("failed", "never"): 1}


def test_tables_past_the_most_share_one_label(local, monkeypatch):
    monkeypatch.setattr(metrics, "MOST_TABLES", 1)
    for table in ("oldest", "older", "newest"):
        with pytest.raises(SourceError):
            local.schedule("absent.csv", table=table)
    counted = {key[2]: count for key, count in scrape(local).items() if key[:2] == ("imports", "failed")}
    assert counted == {"newest": 1, "(others)": 2}


def test_chunks_age_until_a_worker_comes_and_the_documented_rules_name_real_metrics(celery):
    run = celery.schedule(numbers_file(3), table="numbers")
    found = samples(celery.fanout("metrics").stdout)
    [queue] = [key for key in found if key[0] == "live_workers"]
    assert found[queue] == 0
    assert found["oldest_waiting_chunk_age_seconds", "numbers"] > 0
    celery.start_worker(1)
    run.wait()
    eventually(lambda: scrape(celery)[queue] == 1)
    assert scrape(celery)["oldest_waiting_chunk_age_seconds", "numbers"] == 0

    documented = re.findall(r"\bfanout_(\w+)", (REPOSITORY / "docs/how-to/monitoring.md").read_text())
    families = metrics.Metrics(Ledger(Settings.load(**celery.settings))).collect()
    assert {f"fanout_{name}" for name in documented} == {family.name for family in families}
