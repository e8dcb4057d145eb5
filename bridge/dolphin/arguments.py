"""What becomes of each argument of a DAG or a task."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import timedelta

from bridge.dolphin.macros import Place
from bridge.dolphin.problem import Unconvertible

SDK = "bridge.dolphin.sdk"
PORTABLE = "bridge.dolphin.portable"


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


@dataclass(frozen=True)
class Kind:
    """The arguments of one kind of task, by the names that the rules give them."""

    templated: frozenset[str] = frozenset()
    plain: frozenset[str] = frozenset()
    idle: frozenset[str] = frozenset()
    place: Place = "plain"

    @property
    def arguments(self) -> frozenset[str]:
        return self.templated | self.plain


_WAITING = "poke_interval deferrable failed_states"
KINDS = {
    "Shell": Kind(_words("command env cwd"), _words("append_env"), _words("output_encoding")),
    "Python": Kind(
        _words("op_args op_kwargs templates_dict"),
        _words("definition provide_context"),
        _words("show_return_value_in_logs"),
        place="quoted",
    ),
    "Sql": Kind(
        _words("sql"),
        _words("datasource_name datasource_type"),
        _words("autocommit split_statements return_last show_return_value_in_logs verbose"),
        place="sql",
    ),
    "Http": Kind(
        _words("endpoint data headers"), _words("connection method"), _words("log_response deferrable")
    ),
    "Kubernetes": Kind(
        _words("cmds arguments env_vars"),
        _words("image namespace kubernetes_conn_id image_pull_policy"),
        _words(
            "pod_name get_logs in_cluster is_delete_operator_pod on_finish_action random_name_suffix "
            "log_events_on_failure startup_timeout_seconds reattach_on_restart deferrable poll_interval"
        ),
    ),
    "Docker": Kind(
        _words("image command entrypoint environment container_name"),
        _words("docker_url network_mode user working_dir force_pull"),
        _words("api_version auto_remove mount_tmp_dir tty xcom_all"),
        place="quoted",
    ),
    "SubWorkflow": Kind(
        plain=_words("workflow_name"), idle=_words(f"wait_for_completion reset_dag_run {_WAITING}")
    ),
    "Dependent": Kind(
        plain=_words("workflow_name task_name task_names timeout execution_delta"),
        idle=_words(f"mode check_existence poll_interval {_WAITING}"),
    ),
}
DURATIONS = _words("retry_delay execution_timeout")
EVERY_TASK = DURATIONS | _words(
    "name task_id workflow dag task_group retries params default_args template_files in_airflow needs"
)
# A workflow also takes Airflow's names, since the keys behind ** cannot be renamed in the text.
DAG_SPELLINGS = {
    "dag_id": "name",
    "schedule_interval": "airflow_schedule",
    "timetable": "airflow_schedule",
    "start_date": "start_time",
    "end_date": "end_time",
    "params": "param",
    "dagrun_timeout": "timeout",
}
# These change only how Airflow shows a task, or matter only together with one that is reported.
IDLE = _words(
    "owner doc doc_md doc_rst doc_json doc_yaml task_display_name ui_color ui_fgcolor do_xcom_push xcom_push "
    "multiple_outputs email_on_failure email_on_retry max_retry_delay"
)
# Without these a task still does its own work, so it is kept, with a finding.
LOST = _words(
    "email sla pool pool_slots queue priority_weight weight_rule inlets outlets depends_on_past executor "
    "wait_for_downstream executor_config retry_exponential_backoff retry_policy max_active_tis_per_dag "
    "max_active_tis_per_dagrun task_concurrency resources start_date end_date trigger_rule "
    "on_failure_callback on_success_callback on_retry_callback on_execute_callback on_skipped_callback"
)
MAPPING = "mapping converts only over a list that the file spells out"
SKIPPING = "branching is not converted: the task fails where Airflow would skip those after it"
JOB_NAME = (
    "the job is named after the task and its groups, and Kubernetes takes only letters, digits and dashes"
)
_DEFAULTS = {"trigger_rule": "all_success", "pool": "default_pool", "queue": "default", "priority_weight": 1}
# A task with one of these would run in exactly the case that it was meant to sit out.
_AFTER_FAILURE = ("one_failed", "all_failed", "all_skipped")


def changes_nothing(name: str, value: object) -> bool:
    if name == "allowed_states":
        return value == ["success"]
    return name in IDLE or value is None or value is False or value in ([], {}, (), _DEFAULTS.get(name))


def needs_scheduler(operator: str) -> str | None:
    """Why Airflow's command cannot stand in for the operator or decorator of this name, if so."""
    name = operator.removesuffix(".partial").rpartition(".")[2]
    if re.search(r"Branch(?!es)|LatestOnly|^branch", name):
        return "branching is not converted"
    if re.search(r"^(ExternalTaskSensor|TriggerDagRun|SubDag|HITL|ApprovalOperator)", name):
        return f"{name} needs a running Airflow"
    return None


def takes_id_only(name: str) -> bool:
    """Whether the thing of this full name is given a `task_id` without being a task."""
    last = name.removesuffix(".partial").rpartition(".")[2]
    if re.search(r"(Builder|Hook|Trigger|Link|Client|Config|TaskInstance|TaskInstanceKey)$", last):
        return True
    return name.startswith("airflow.") and (last.islower() or ".hooks." in name)


def is_group(name: str, keywords: Collection[str] = ()) -> bool:
    return name.endswith("TaskGroup") or (name.endswith("Group") and "group_id" in keywords)


def may_skip(operator: str) -> bool:
    return bool(re.search(r"ShortCircuit|\.short_circuit|\.(run|skip)_if", operator))


def follows_failure(name: str, value: object) -> bool:
    return name == "trigger_rule" and value in _AFTER_FAILURE


def is_lost_rule(trigger_rule: object) -> bool:
    return not changes_nothing("trigger_rule", trigger_rule)


def minutes(duration: timedelta | float) -> float:
    return (duration.total_seconds() if isinstance(duration, timedelta) else duration) / 60


def is_template_file(text: object) -> bool:
    """Airflow reads such a value from a file."""
    return isinstance(text, str) and bool(re.fullmatch(r"\S+\.(sh|bash|sql|hql)", text))


def check_command(command: str) -> None:
    if re.search(r"\bexit +99\b", command):
        raise Unconvertible("exit status 99 skips a task in Airflow, and DolphinScheduler cannot skip")
    if found := re.search(r"\$\{?(AIRFLOW_\w+)", command):
        raise Unconvertible(f"only Airflow sets ${found[1]}")
    if re.search(r"(^|[;&|(]|\$\()\s*airflow\s", command, re.MULTILINE):
        raise Unconvertible("the command calls Airflow")


def check_request(method: object, data: object) -> None:
    if str(method).upper() not in ("GET", "POST", "PUT", "DELETE", "HEAD"):
        raise Unconvertible(f"the HTTP method {method} is not converted")
    if data and not isinstance(data, Mapping if str(method).upper() == "GET" else str):
        raise Unconvertible("data converts only as a dict for GET, or as text for another method")


def check_container(image: object, environment: object) -> None:
    if not image:
        raise Unconvertible("it names no image")
    if environment and not isinstance(environment, Mapping):
        raise Unconvertible("its environment converts only as a dict")


def is_job_name(text: str) -> bool:
    return not re.search(r"[^A-Za-z0-9-]", text)
