"""`make lint` checks the import statements. This checks what is really loaded."""

import subprocess
import sys


def test_the_package_loads_neither_celery_nor_airflow():
    script = "import sys; from bridge import schedule_tasks; import bridge.cli.main; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "bridge.api" in loaded
    assert not {"celery", "kombu", "airflow"}.intersection(loaded)
