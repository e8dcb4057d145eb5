"""What the databases share that are reached through a library, in a process of its own.

They take no statements of ours: an import is one `Publication`, which the mode's effect describes.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from bridge.warehouses.base import Warehouse

if TYPE_CHECKING:
    from bridge.warehouses.library.base import Library, Place


@dataclass(frozen=True)
class LibraryWarehouse(Warehouse):
    extra: str  # of ours, which installs the library
    module: str  # the library's
    url_forms: str  # for a message
    # From a URL, a schema and a table's name. None if the URL has another form.
    locate: "Callable[[str, str | None, str], Place | None]"
    load: "Callable[[], type[Library]]"  # imports the library
    prunes_receipts: bool  # otherwise they are too small to bother
