"""Airflow's templates as DolphinScheduler's `$[date]` and `${parameter}` placeholders."""

import ast
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, Literal

from bridge.dolphin.cron import DAY, HOUR, Span
from bridge.dolphin.environment import has_marker
from bridge.dolphin.problem import LOST_VALUE, Unconvertible

# Where the text will stand: as it is, inside quotes that we add, or in SQL.
Place = Literal["plain", "quoted", "sql"]

_FORMATS = {
    "ds": "%Y-%m-%d",
    "ds_nodash": "%Y%m%d",
    "ts": "%Y-%m-%dT%H:%M:%S+00:00",
    "ts_nodash": "%Y%m%dT%H%M%S",
    "ts_nodash_with_tz": "%Y%m%dT%H%M%S+0000",
}
_JAVA = {"%Y": "yyyy", "%y": "yy", "%m": "MM", "%d": "dd", "%H": "HH", "%M": "mm", "%S": "ss"}
_DAYS = {"yesterday": -DAY, "tomorrow": DAY}
MOMENTS = ("logical_date", "execution_date", "data_interval_start", "data_interval_end")
DATE_TEXTS = (
    *_FORMATS,
    *(f"{day}_{form}" for day in (*_DAYS, "prev", "next") for form in ("ds", "ds_nodash")),
)
PARAMETER_NAME = re.compile(r"[\w.-]+")


def is_parameter(name: object, value: object) -> bool:
    if LOST_VALUE in str(value) or has_marker(str(value)):
        return False
    return isinstance(value, str | int | float) and bool(PARAMETER_NAME.fullmatch(str(name)))


@dataclass
class Templates:
    """What the templates of one task can refer to."""

    version: int | None
    period: Span | None
    workflow: str = "workflow"
    task: str = "task"
    params: Mapping[str, Any] = field(default_factory=dict)
    task_params: Mapping[str, Any] = field(default_factory=dict)
    # Filled while rendering.
    variables: dict[str, Any] = field(default_factory=dict)
    uses_dates: bool = False
    uses_version: bool = False
    prints_moment: bool = False

    def render(self, text: str, place: Place = "plain") -> str:
        pieces = re.split(r"\{\{(.*?)\}\}", text, flags=re.DOTALL)
        for literal in pieces[::2]:
            if mark := re.search(r"\{[{%#]", literal):
                raise Unconvertible(f"the Jinja at {literal[mark.start() :][:30]!r} is not converted")
            self.check_literal(literal)
        pieces[1::2] = [self._macro(piece.strip(), place) for piece in pieces[1::2]]
        return "".join(pieces)

    def check_literal(self, text: str) -> None:
        """DolphinScheduler has no way to escape its placeholders."""
        for found in re.finditer(r"\$\[(?!\d\])[^$\]]+\]|\$\{([^}]*)\}", text):
            if found[1] is None or found[1] in self.params or found[1] in self.variables:
                raise Unconvertible(f"DolphinScheduler would replace the text {found[0]!r}")

    def param(self, name: str, place: Place) -> str:
        if name in self.task_params:
            return str(self.task_params[name])
        if name not in self.params:
            raise Unconvertible(f"the DAG gives no value for params.{name}")
        value = self.params[name]
        # In SQL a placeholder becomes a bound value, which cannot name a table.
        if place == "sql" or not is_parameter(name, value):
            return str(value)
        return _placeholder(name, value, place)

    def _macro(self, text: str, place: Place) -> str:
        try:
            return self._text(ast.parse(text, mode="eval").body, place)
        except (SyntaxError, ValueError, TypeError, OverflowError):
            kind = "XCom" if "xcom_" in text else "the macro"
            raise Unconvertible(f"{kind} {{{{ {' '.join(text.split())} }}}} is not converted") from None

    def _text(self, node: ast.expr, place: Place) -> str:
        match node:
            case ast.Constant(value=str() as text):
                return text
            case ast.Attribute(ast.Name("params"), str() as name) | ast.Subscript(
                ast.Name("params"), ast.Constant(str() as name)
            ):
                return self.param(name, place)
            case ast.Attribute(ast.Attribute(ast.Name("var"), "value"), name):
                return self._variable(place, name)
            case ast.Call(ast.Attribute(ast.Attribute(ast.Name("var"), "value"), "get"), args, []):
                return self._variable(place, *map(ast.literal_eval, args))
            case ast.Attribute(ast.Name("dag" | "task" | "ti" | "task_instance"), "dag_id"):
                return self.workflow
            case ast.Attribute(ast.Name("task" | "ti" | "task_instance"), "task_id"):
                return self.task
            case ast.Name("task_instance_key_str"):
                return f"{self.workflow}__{self.task}__{self._macro('ds_nodash', place)}"
            case ast.Call(ast.Attribute(ast.Name("macros"), "ds_add"), [date, days], []) if _is_fixed(date):
                day = datetime.strptime(self._text(date, place), _FORMATS["ds"])
                return (day + timedelta(int(ast.literal_eval(days)))).date().isoformat()
            case ast.Call(ast.Attribute(ast.Name("macros"), "ds_format"), [date, *forms], []) if _is_fixed(
                date
            ):
                before, after = map(ast.literal_eval, forms)
                return datetime.strptime(self._text(date, place), before).strftime(after)
        return _date(*self._formatted(node))

    def _variable(self, place: Place, name: str, default: object = None) -> str:
        if place == "sql" or not PARAMETER_NAME.fullmatch(name) or name in self.params:
            raise Unconvertible(f"the variable {name!r} cannot become a parameter here")
        self.variables[name] = default
        return _placeholder(name, default, place)

    def _formatted(self, node: ast.expr) -> tuple[Span, str]:
        """A date as text: how long after the firing it is, and its format."""
        match node:
            case ast.Name(name) if name in _FORMATS:
                return self._moment(ast.Name("logical_date")), _FORMATS[name]
            case ast.Name(name) if name in DATE_TEXTS:
                day, _, form = name.partition("_")
                if day in _DAYS:
                    return _add(self._moment(ast.Name("logical_date")), _DAYS[day]), _FORMATS[form]
                return self._periods(0 if day == "next" else -2), _FORMATS[form]
            case ast.BinOp(moment, ast.BitOr(), ast.Name(name)) if name in _FORMATS:
                return self._moment(moment), _FORMATS[name]
            case ast.Call(ast.Attribute(moment, "strftime"), [ast.Constant(str() as form)], []):
                return self._moment(moment), form
            case ast.Call(ast.Attribute(moment, "isoformat"), [], []):
                return self._moment(moment), _FORMATS["ts"]
            case ast.Call(ast.Attribute(ast.Name("macros"), "ds_add"), [date, days], []):
                span, form = self._formatted(date)
                if form == _FORMATS["ds"]:
                    return _add(span, int(ast.literal_eval(days)) * DAY), form
            case ast.Call(ast.Attribute(ast.Name("macros"), "ds_format"), [date, before, after], []):
                span, form = self._formatted(date)
                wanted = str(ast.literal_eval(after))
                if form == ast.literal_eval(before) and not re.search("%[HMS]", wanted):
                    return span, wanted
        moment_after = self._moment(node)
        self.prints_moment = True
        return moment_after, _FORMATS["ts"] if self.version == 1 else "%Y-%m-%d %H:%M:%S+00:00"

    def _moment(self, node: ast.expr) -> Span:
        match node:
            case ast.Name("data_interval_end" | "next_execution_date"):
                return self._periods(0)
            case ast.Name(name) | ast.Attribute(ast.Name("dag_run"), name) if name in MOMENTS[:3]:
                # Before Airflow 3 a run is named after the start of the interval that has just ended.
                self.uses_version |= self.period != Span()
                return self._periods(0 if self.version == 3 else -1)
            case ast.BinOp(
                moment,
                ast.Add() | ast.Sub() as sign,
                ast.Call(ast.Attribute(ast.Name("macros"), "timedelta"), args, keywords),
            ):
                named = {str(keyword.arg): ast.literal_eval(keyword.value) for keyword in keywords}
                minutes, rest = divmod(timedelta(*map(ast.literal_eval, args), **named), timedelta(minutes=1))
                if not rest:
                    return _add(self._moment(moment), minutes if isinstance(sign, ast.Add) else -minutes)
        raise ValueError(node)

    def _periods(self, count: int) -> Span:
        self.uses_dates = True
        if count == 0:
            return Span()
        if self.period is None:
            raise Unconvertible("this date is the previous firing, and the schedule has no fixed period")
        return Span(self.period.minutes * count, self.period.months * count)


def _is_fixed(date: ast.expr) -> bool:
    return all(one.id == "macros" for one in ast.walk(date) if isinstance(one, ast.Name))


def _placeholder(name: str, value: object, place: Place) -> str:
    if place == "quoted" and re.search(r"""['"\\\n]""", str(value)):
        raise Unconvertible(f"DolphinScheduler would not escape the quotes or backslashes in {name!r}")
    return f"${{{name}}}"


def _add(span: Span, minutes: int) -> Span:
    return Span(span.minutes + minutes, span.months)


def _date(span: Span, form: str) -> str:
    if span.months and span.minutes:
        raise ValueError(span)

    def placeholder(found: re.Match[str]) -> str:
        java = re.sub("%.", lambda code: _JAVA[code[0]], found[0])
        if span.months:
            return f"$[add_months({java},{span.months})]"
        for unit, suffix in ((DAY, ""), (HOUR, "/24"), (1, "/24/60")):
            if span.minutes and span.minutes % unit == 0:
                return f"$[{java}{span.minutes // unit:+}{suffix}]"
        return f"$[{java}]"

    text = re.sub(r"%[YymdHMS](?:[-:]?%[YymdHMS])*", placeholder, form)
    if "%" in text:
        raise ValueError(form)
    return text
