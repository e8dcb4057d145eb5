"""A field of a launch form, and what it makes of the text typed into it."""

import datetime
import re
from decimal import Decimal
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, model_validator

MOST_CHARACTERS = 2000

Value = str | int | float | bool


class Field(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    label: str | None = None
    type: Literal["text", "number", "date", "choice", "checkbox"] = "text"
    required: bool = False
    placeholder: str = ""
    default: Any = None
    pattern: str | None = None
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
            if self.initial_text:
                self.read(self.initial_text)
        except ValueError as error:
            raise ValueError(f"its default would be refused: {error}") from None

    @property
    def initial_text(self) -> str:
        if isinstance(self.default, float):
            return format(Decimal(str(self.default)), "f")
        return "" if self.default is None or self.default is False else str(self.default)

    def read(self, text: str) -> Value | None:
        """The value for `conf`, or None for an empty field. A `ValueError` speaks to whoever typed."""
        if self.type == "checkbox":
            ticked = text.lower() in ("on", "true")
            if not ticked and text.lower() not in ("", "false"):
                raise ValueError("Tick this box, or leave it empty.")
            if self.required and not ticked:
                raise ValueError("Tick this box to go on.")
            return ticked
        if not text.strip():
            if self.required:
                raise ValueError("This field is required.")
            return None
        if len(text) > MOST_CHARACTERS:
            raise ValueError(f"Use {MOST_CHARACTERS:,} characters at most.")
        if re.search(r"[\x00-\x08\x0a-\x1f]", text):
            raise ValueError("Remove the line break or control character.")
        value = self._convert(text)
        if self.pattern is not None and not re.fullmatch(self.pattern, text):
            raise ValueError(f"This must match the pattern {self.pattern}")
        return value

    def _convert(self, text: str) -> Value:
        if self.type == "number":
            return _number(text.strip())
        if self.type == "date":
            return _date(text.strip())
        if self.type == "choice":
            choices: dict[str, Value] = {str(choice): choice for choice in self.choices}
            if text not in choices:
                raise ValueError(f"Choose one of {', '.join(choices)}.")
            return choices[text]
        return text


def _number(text: str) -> int | float:
    if not re.fullmatch(r"[-+]?(\d+|\d*\.\d+)", text, re.ASCII):
        raise ValueError("Enter a number such as 1200 or 12.5.")
    # Airflow hands a conf to tasks as MessagePack, whose integers have 64 bits.
    if "." not in text and abs(int(text)) < 2**63:
        return int(text)
    if "." not in text or Decimal(str(float(text))) != Decimal(text):
        raise ValueError("This number has more digits than can be passed on exactly.")
    return float(text)


def _date(text: str) -> str:
    try:
        if datetime.date.fromisoformat(text).isoformat() == text:
            return text
    except ValueError:
        pass
    raise ValueError("Enter a date such as 2026-01-31.")
