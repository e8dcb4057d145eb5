"""A field of a launch form, and what it makes of the text typed into it."""

import datetime
import re
from decimal import Decimal
from typing import Any, Literal, Self

import jsonschema
from pydantic import BaseModel, ConfigDict, model_validator

from bridge.web.pages import ungrouped

MOST_CHARACTERS = 2000

Value = str | int | float | bool
Schema = dict[str, Any]

_EXAMPLES = {"number": ("12.5", "12", "0.5"), "date": ("2026-01-31",), "text": (), "choice": ()}
_FORMATS = {"date": "date", "date-time": "date and time with a zone", "time": "time", "email": "mail address"}
_BOUNDS = {
    "minimum": "of {} or more",
    "exclusiveMinimum": "above {}",
    "maximum": "up to {}",
    "exclusiveMaximum": "below {}",
    "multipleOf": "that is a multiple of {}",
    "minLength": "of {} characters or more",
    "maxLength": "of up to {} characters",
}


class Mistake(ValueError):
    """Speaks to whoever typed. It has a `pattern` only where there is nothing plainer to say."""

    def __init__(self, message: str, pattern: str | None = None) -> None:
        super().__init__(message)
        self.pattern = pattern


class Field(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    label: str | None = None
    type: Literal["text", "number", "date", "choice", "checkbox"] = "text"
    required: bool = False
    placeholder: str = ""
    default: Any = None
    pattern: str | None = None
    takes: str = ""  # the pattern in words, to follow "Enter"
    choices: list[Any] = []
    help: str = ""

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        if (self.type == "choice") != bool(self.choices):
            raise ValueError('"type": "choice" and a list of "choices" go together')
        if not all(type(choice) in (str, int) and str(choice).strip() for choice in self.choices):
            raise ValueError("each choice must be a text or a whole number")
        if self.pattern is not None:
            try:
                re.compile(self.pattern)
            except (re.error, OverflowError) as error:
                raise ValueError(f"its pattern is no regular expression: {error}") from None
        if self.default is not None:
            self._check_default()
        return self

    def _check_default(self) -> None:
        if type(self.default) not in ((bool,) if self.type == "checkbox" else (str, int, float)):
            raise ValueError(f"its default does not suit the type {self.type}")
        try:
            if text := text_of(self.default):
                self.read(text)
        except Mistake as mistake:
            raise ValueError(f"its default would be refused: {mistake}") from None

    def read(self, text: str, schema: Schema | None = None) -> Value | None:
        """The value for `conf`, or None for an empty field. `schema` is that of the DAG's param."""
        if self.type == "checkbox":
            return self._ticked(text)
        if not text.strip():
            if self.required:
                raise Mistake("This field is required.")
            return None
        if len(text) > MOST_CHARACTERS:
            raise Mistake(f"Use {MOST_CHARACTERS:,} characters at most.")
        if re.search(r"[\x00-\x08\x0a-\x1f]", text):
            raise Mistake("Remove the line break or control character.")
        value = self._accepted(text, schema or {})
        if value is None:
            raise self._advice(text, schema or {})
        return value

    def offered(self, schema: Schema | None) -> list[str | int]:
        """The choices that the DAG takes too."""
        return [choice for choice in self.choices if self._accepted(str(choice), schema or {}) is not None]

    def _ticked(self, text: str) -> bool:
        ticked = text.lower() in ("on", "true")
        if not ticked and text.lower() not in ("", "false"):
            raise Mistake("Tick this box, or leave it empty.")
        if self.required and not ticked:
            raise Mistake("Tick this box to go on.")
        return ticked

    def _accepted(self, text: str, schema: Schema) -> Value | None:
        value: Value | None = text
        if self.type == "number":
            value = _number(text.strip(), is_whole=_is_whole(schema))
        elif self.type == "date":
            value = _date(text.strip())
        elif self.type == "choice":
            value = {str(choice): choice for choice in self.choices}.get(text)
        if self.pattern is not None and not re.fullmatch(self.pattern, text):
            return None
        validator = jsonschema.validators.validator_for(schema)(
            schema, format_checker=jsonschema.FormatChecker()
        )
        return value if validator.is_valid(value) else None

    def _advice(self, typed: str, schema: Schema) -> Mistake:
        """What the field takes. Every value that it names has been tried."""

        def that_pass(*texts: object) -> list[str]:
            return [text for text in map(text_of, texts) if text and self._accepted(text, schema) is not None]

        if listed := that_pass(*(self.choices or schema.get("enum", ()))):
            return Mistake(f"Choose one of {', '.join(listed)}.")
        types = _types_of(schema)
        gives = {"integer", "number"} if self.type == "number" else {"string"}
        if self.type == "choice" or (types and not types & gives):
            return Mistake("The DAG takes no value that this field can give, so the form must be mended.")
        kind = self.takes or _in_words(self.type, _is_whole(schema), schema)
        usual = _EXAMPLES["date" if schema.get("format") == "date" else self.type]
        examples = that_pass(self.placeholder, *usual, self.default, *schema.get("examples", ()))
        example = f", such as {examples[0]}" if examples else ""
        rule = (
            self.pattern if self.pattern and not re.fullmatch(self.pattern, typed) else schema.get("pattern")
        )
        if rule and not self.takes:
            return Mistake(
                f"Enter {kind} in the form that this field takes{example}.", None if example else rule
            )
        return Mistake(f"Enter {kind}{example}.")


def text_of(value: object) -> str:
    """A value as it would be typed."""
    if isinstance(value, float):
        return format(Decimal(str(value)), "f")
    return "" if value is None or value is False else str(value)


def _in_words(type_name: str, is_whole: bool, schema: Schema) -> str:
    kind = "whole number" if is_whole else _FORMATS.get(schema.get("format", ""), type_name)
    if "minimum" in schema and "maximum" in schema:
        return f"a {kind} from {schema['minimum']} to {schema['maximum']}"
    bounds = " and".join(
        f" {words.format(schema[name])}" for name, words in _BOUNDS.items() if name in schema
    )
    return f"a {kind}{bounds}"


def _types_of(schema: Schema) -> set[str]:
    types = schema.get("type", ())
    return {types} if isinstance(types, str) else set(types)


def _is_whole(schema: Schema) -> bool:
    return _types_of(schema) & {"integer", "number"} == {"integer"}


def _number(text: str, *, is_whole: bool) -> int | float | None:
    if is_whole and re.fullmatch(r"[-+]?[1-9]\d{0,2}(\.\d{3})+", text, re.ASCII):
        raise Mistake(f"Enter a whole number with no dot, such as {text.replace('.', '')}.")
    whole, dot, fraction = text.partition(".")
    plain = ungrouped(whole)
    if plain != whole and text.count(",") == 1 and not (is_whole or dot):
        raise Mistake(f"The comma could mean two things: write {plain} or {text.replace(',', '.')}.")
    text = plain + dot + fraction
    if is_whole and not fraction.strip("0"):
        text = plain
    if not re.fullmatch(r"[-+]?(\d+|\d*\.\d+)", text, re.ASCII):
        return None
    # Airflow hands a conf to tasks as MessagePack, whose integers have 64 bits.
    if "." not in text and abs(int(text)) < 2**63:
        return int(text)
    if "." not in text or Decimal(str(float(text))) != Decimal(text):
        raise Mistake("This number has more digits than can be passed on exactly.")
    return float(text)


def _date(text: str) -> str | None:
    try:
        return text if datetime.date.fromisoformat(text).isoformat() == text else None
    except ValueError:
        return None
