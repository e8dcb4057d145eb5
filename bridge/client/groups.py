"""Every option of an import. Nothing heavy is imported here, so `--help` and DAG files are quick."""

from bridge.core.import_options import ImportOptions
from bridge.core.limits import Limits
from bridge.core.settings import Settings
from bridge.destinations.options import TableOptions
from bridge.sources.options import ReadOptions

OPTION_GROUPS = {
    ImportOptions: "import",
    ReadOptions: "reading",
    TableOptions: "table",
    Limits: "limits",
    Settings: "settings",
}
