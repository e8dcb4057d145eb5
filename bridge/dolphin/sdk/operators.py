"""The tasks that Airflow's operators become. Each call returns a task of the SDK."""

import ast
import functools
import json
import re
import shlex
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from pydolphinscheduler.tasks import dependent, http, kubernetes, python, shell, sql, sub_workflow

from bridge.dolphin import arguments
from bridge.dolphin.environment import EVERY_VARIABLE, has_marker, shell_word
from bridge.dolphin.problem import NeedsScheduler, Unconvertible
from bridge.dolphin.sdk.fallback import Airflow
from bridge.dolphin.sdk.scripts import python_script
from bridge.dolphin.sdk.state import log
from bridge.dolphin.sdk.steps import Draft, Step
from bridge.dolphin.waiting import find_window

_QUERY = re.compile(r"(\s|--[^\n]*\n|/\*.*?\*/|\()*(select|with|show|values|explain)\b", re.I | re.S)
_WRITES = re.compile(r"\b(into|(?<!for )update|delete\s+from)\b", re.I)


class _Maker:
    def __init__(self, build: Callable[[Draft], Any], options: Mapping[str, Any] | None = None) -> None:
        self._finish = build
        self._options = dict(options or {})

    def __call__(self, **options: Any) -> Any:
        return self._make(options)

    def _make(self, row: Mapping[str, Any], map_index: int = -1, **options: Any) -> Any:
        return Draft({**self._options, **row, **options}, map_index=map_index).finish(self._finish)

    def partial(self, **options: Any) -> "_Maker":
        return _Maker(self._finish, options)

    def for_each(self, rows: Any = (), /, **lists: Any) -> Any:
        return Draft(self._options).for_each(rows, lists, self._make)


class Operator(_Maker):
    def __init__(self, build: Callable[..., Any]) -> None:
        super().__init__(self.build)
        self._build = build
        self._kind = arguments.KINDS[build.__name__]

    def build(self, draft: Draft) -> Any:
        try:
            given = draft.own_arguments(self._kind)
            for key in self._kind.plain & given.keys() - {"definition"}:
                if draft.render(given[key]) != given[key]:
                    raise Unconvertible(f"its argument {key} cannot hold a template")
            return self._build(draft, **given)
        except Unconvertible as problem:
            if "workflow_name" in self._kind.plain:  # Airflow would look for the other DAG's run.
                raise NeedsScheduler(str(problem)) from None
            raise


def _inline(text: object) -> str:
    if not isinstance(text, str) or arguments.is_template_file(text):
        raise Unconvertible(f"its command or SQL is not in this file: {text}")
    return text


@Operator
def Shell(
    draft: Draft,
    command: str | None = None,
    env: Mapping[str, str] | None = None,
    append_env: bool = False,
    cwd: str | None = None,
) -> Any:
    script = _inline(draft.render(command))
    arguments.check_command(script)
    if env is not None or has_marker(script):
        given = draft.render(env or {}, "quoted")
        inherits = given.pop(EVERY_VARIABLE, None) is not None or append_env or env is None
        pairs = [shell_word(f"{key}={value}") for key, value in given.items()]
        words = ["exec env", *([] if inherits else ["-i"]), *pairs, '"$(command -v bash)" -c']
        script = " ".join([*words, shell_word(script)])
    if cwd is not None:
        script = f"cd {shell_word(draft.render(str(cwd), 'quoted'))} || exit 1\n{script}"
    return _shell(draft, script)


def _shell(draft: Draft, script: str) -> Any:
    for name, default in draft.templates.variables.items():
        if default is None:  # The shell would take a placeholder that was not replaced for empty text.
            refuse = f"{{ echo 'set the parameter {name}' >&2; exit 1; }}"
            script = (
                f"grep -qxF '$''{{{name}}}' <<'END_OF_VALUE' && {refuse}\n${{{name}}}\nEND_OF_VALUE\n{script}"
            )
    return shell.Shell(command=_not_a_file_name(script, shell.Shell), **draft.common)


def _not_a_file_name(text: str, kind: Any) -> str:
    """The SDK takes text with such an ending for the name of a resource."""
    if text.endswith(tuple(kind.ext)):
        return f"{text}\n"
    return text


class _Script(Step, python.Python):
    """Written when it is submitted, since in Airflow a function sees the last value of each variable."""

    write: Callable[[], str]

    raw_script = ""

    def settle(self, fallback: Airflow | None) -> None:
        try:
            self.raw_script = self.write()
        except Unconvertible as problem:
            self.problem = self.problem or problem
        super().settle(fallback)


@Operator
def Python(draft: Draft, definition: Any = None, **call: Any) -> Any:
    write = functools.partial(python_script, draft, definition, **call)
    task = _Script(definition=write(is_final=False), **draft.common)
    task.write = write
    return task


@Operator
def Sql(draft: Draft, datasource_name: str = "", datasource_type: str | None = None, **text: Any) -> Any:
    given = draft.render(text.get("sql"), "sql")
    *first, last = map(_inline, given if isinstance(given, list | tuple) and given else [given])
    if not datasource_name:
        raise Unconvertible("it names no connection")
    # The SDK's own guess reads only the first line, and the server runs only one statement of a query.
    is_query = _QUERY.match(last) and not _WRITES.search(last) and ";" not in last.strip().rstrip(";")
    return sql.Sql(
        datasource_name=datasource_name,
        datasource_type=datasource_type,
        sql=_not_a_file_name(last, sql.Sql),
        sql_type=sql.SqlType.SELECT if is_query else sql.SqlType.NOT_SELECT,
        pre_statements=first,
        **draft.common,
    )


class _Request(http.Http):
    """The SDK cannot send a body, or say which parameters are headers."""

    _task_custom_attr = http.Http._task_custom_attr | {"http_body"}
    http_body = ""
    fields: Sequence[tuple[str, str, Any]] = ()

    @property
    def http_params(self) -> list[dict[str, str]]:
        return [
            {"prop": key, "httpParametersType": kind, "value": str(value)} for kind, key, value in self.fields
        ]


@Operator
def Http(draft: Draft, connection: str = "http_default", method: str = "POST", **request: Any) -> Any:
    endpoint, data, headers = (draft.render(request.get(key)) for key in ("endpoint", "data", "headers"))
    arguments.check_request(method, data)
    url = f"${{{connection}}}" + (f"/{endpoint.removeprefix('/')}" if endpoint else "")
    task = _Request(url=url, http_method=method.upper(), **draft.common)
    query = data if isinstance(data, Mapping) else {}
    task.http_body = data if isinstance(data, str) else ""
    task.fields = [
        *(("HEADERS", key, value) for key, value in (headers or {}).items()),
        *(("PARAMETER", key, value) for key, value in query.items()),
    ]
    return task


@Operator
def Docker(draft: Draft, image: str = "", environment: Any = None, **given: Any) -> Any:
    arguments.check_container(image, environment)
    given = draft.render(given, "quoted")
    entrypoint, command = (_words(given.get(key)) for key in ("entrypoint", "command"))
    flags = {"name": "container_name", "network": "network_mode", "user": "user", "workdir": "working_dir"}
    # Airflow takes a list to choose from, and a socket's path without its first slash.
    hosts = [re.sub("^unix:/*", "unix:///", one) for one in _words(given.get("docker_url"))[:1]]
    words = ["docker", *(f"--host={host}" for host in hosts), "run", "--rm"]
    words += [f"--{flag}={given[key]}" for flag, key in flags.items() if key in given]
    if given.get("force_pull"):
        words += ["--pull=always"]
    for key, value in draft.render(environment or {}, "quoted").items():
        words += ["--env", key if value is None else f"{key}={value}"]
    if entrypoint:
        words += ["--entrypoint", entrypoint[0]]
    words.append(draft.render(image, "quoted"))
    return _shell(draft, " ".join(map(shell_word, [*words, *entrypoint[1:], *command])))


def _words(command: Any) -> list[str]:
    """Airflow takes a list, the text of a list, or a line to split."""
    try:
        if isinstance(command, str):
            command = command.strip()
            if command.startswith("["):
                command = ast.literal_eval(command)
            else:
                command = shlex.split(command)
    except (ValueError, SyntaxError):
        raise Unconvertible("its command cannot be split into words") from None
    return [str(word) for word in command or ()]


class _Pod(kubernetes.Kubernetes):
    """The SDK cannot send a command, which the server takes as the text of a list."""

    _task_custom_attr = kubernetes.Kubernetes._task_custom_attr | {"command", "args", "image_pull_policy"}
    command = args = image_pull_policy = ""


@Operator
def Kubernetes(draft: Draft, image: str = "", env_vars: Any = None, **given: Any) -> Any:
    arguments.check_container(image, env_vars)
    if not arguments.is_job_name(draft.name):
        draft.options["in_airflow"] = True
        log.warning("%s.%s cannot run as a job: %s", draft.workflow.name, draft.name, arguments.JOB_NAME)
    env = {key: str(value) for key, value in draft.render(env_vars or {}).items()}

    def filled(word: Any) -> str:
        """The server fills in parameters, which become the environment, and Kubernetes reads `$(NAME)`."""
        if (text := str(draft.render(word))) == str(word):
            return text
        name = f"FANOUT_ARGUMENT_{len(env)}"
        env[name] = text
        return f"$({name})"

    command, args = (
        json.dumps([*map(filled, given[key])]) if given.get(key) else "" for key in ("cmds", "arguments")
    )
    place = {
        "name": given.get("namespace", "default"),
        "cluster": given.get("kubernetes_conn_id", "kubernetes_default"),
    }
    limits = {"min_cpu_cores": 0, "min_memory_space": 0}
    task = _Pod(image=image, namespace=json.dumps(place), input_params=env, **limits, **draft.common)
    task.command, task.args, task.image_pull_policy = (
        command,
        args,
        given.get("image_pull_policy", "IfNotPresent"),
    )
    return task


@Operator
def SubWorkflow(draft: Draft, workflow_name: str) -> Any:
    draft.workflow.needs.add(workflow_name)
    return sub_workflow.SubWorkflow(workflow_name=workflow_name, **draft.common)


@Operator
def Dependent(
    draft: Draft,
    workflow_name: str,
    task_name: str | None = None,
    task_names: Sequence[str] = (),
    timeout: Any = None,
    execution_delta: Any = None,
) -> Any:
    if draft.workflow.schedule is None and draft.workflow.period is None:
        raise Unconvertible("the schedule of its own DAG is not converted")
    date = find_window(draft.workflow.schedule, execution_delta).name
    names = task_names or [task_name or dependent.DEPENDENT_ALL_TASK_IN_WORKFLOW]
    items = [
        dependent.DependentItem(draft.workflow.project.name, workflow_name, name, date) for name in names
    ]
    draft.workflow.needs.add(workflow_name)
    draft.options["timeout_seconds"] = timeout
    return dependent.Dependent(dependence=dependent.And(dependent.And(*items)), **draft.common)


def adopt(kind: Callable[..., Any]) -> Callable[..., Any]:
    """Give the task of a custom rule its group, `default_args`, retries and templates."""

    def build(draft: Draft) -> Any:
        given = {key: value for key, value in draft.options.items() if key not in arguments.EVERY_TASK}
        own = {key: draft.render(value, "sql" if key == "sql" else "plain") for key, value in given.items()}
        return kind(**draft.common | own)

    return _Maker(build)
