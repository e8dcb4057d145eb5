"""The record that each database has. Shared code asks it what a database can do, not which one it is."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from bridge.tables.names import NameRules


@dataclass(frozen=True)
class Capabilities:
    name_rules: NameRules
    transactional_ddl: bool = True  # otherwise CREATE and ALTER end the transaction
    reorders_columns: bool = False  # a new column may be put before older ones
    widens_columns: bool = True
    most_digits: int | None = None  # of a decimal
    # The options that it cannot serve, each with the words that follow "takes no".
    refused_options: Mapping[str, str] = field(default_factory=dict)
    transforms_with_key: bool = True  # an update can leave out other columns in each row


@dataclass(frozen=True)
class Warehouse:
    title: str
    capabilities: Capabilities
