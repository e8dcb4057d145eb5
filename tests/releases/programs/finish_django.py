"""Upgrades the Django project, resumes its imports, and prints what running each file again reports."""

import json
import sys
from pathlib import Path

import django
from django.core.management import call_command

from bridge import get_import
from tests.releases.cases import CASES

kind, url = sys.argv[1:]
django.setup()
call_command("migrate", verbosity=0)

stored = json.loads(Path("reports.json").read_text())
reports = {}
for case in CASES[kind]:
    if case.load == "django":
        found = get_import(stored[case.table]["id"], database_url=url, workers=1)
        if case.moment != "finished":
            found.resume(backend="local").wait(200)
        reports[case.table] = case.start(url).wait(200).as_dict()
print(json.dumps(reports))
