"""What converted files import: the DolphinScheduler SDK's own classes, with what Airflow adds to them.

Importing this dials the SDK's gateway, as importing the SDK does.
"""

from bridge.dolphin.sdk.decorators import setup, task, task_group, teardown
from bridge.dolphin.sdk.fallback import Airflow
from bridge.dolphin.sdk.folder import use_folder
from bridge.dolphin.sdk.graph import Group, Label, chain, chain_linear, cross_downstream
from bridge.dolphin.sdk.operators import (
    Dependent,
    Docker,
    Http,
    Kubernetes,
    Python,
    Shell,
    Sql,
    SubWorkflow,
    adopt,
)
from bridge.dolphin.sdk.stand_ins import Unconverted
from bridge.dolphin.sdk.steps import Inherited, TriggerRule
from bridge.dolphin.sdk.workflows import Param, Workflow, submit, workflow

__all__ = [
    "Airflow",
    "Dependent",
    "Docker",
    "Group",
    "Http",
    "Inherited",
    "Kubernetes",
    "Label",
    "Param",
    "Python",
    "Shell",
    "Sql",
    "SubWorkflow",
    "TriggerRule",
    "Unconverted",
    "Workflow",
    "adopt",
    "chain",
    "chain_linear",
    "cross_downstream",
    "setup",
    "submit",
    "task",
    "task_group",
    "teardown",
    "use_folder",
    "workflow",
]
