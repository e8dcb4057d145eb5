"""Rewords the product's messages for whoever has only a launch form."""

import re

_COMMAND_OR_OPTION = re.compile(
    r"`[^`]*`|(?<![\w/.'-])(?:--(?P<flag>\w[\w-]*)|(?P<name>\w+)(?P<its_flag> \(--[\w-]+\))?(?![\w/'-]|\.\w))"
)


def in_words_of_form(message: str, labels: dict[str, str]) -> str:
    """With a field's label in place of an option's name, and without flags, which no form has."""

    def reworded(found: re.Match[str]) -> str:
        name = found["name"] or (found["flag"] or "").replace("-", "_")
        has_flag = found["flag"] or found["its_flag"]
        if name in labels and (has_flag or "_" in name):  # "day" and "file" are plain words too
            return f"“{labels[name]}”"
        if has_flag:
            return f"the DAG's option {name}"
        if name == "max_rejects":  # the import's own page has a field for it
            return "the limit"
        return found[0]

    return _COMMAND_OR_OPTION.sub(reworded, message)
