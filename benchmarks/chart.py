"""The README's bar chart."""

from collections.abc import Mapping

_TITLE = "1,000,000 rows into a typed PostgreSQL table: whole command, 2 cores"
_WIDTH, _LEFT, _LONGEST_BAR, _TOP, _ROW = 720, 130, 460, 44, 30


def draw(seconds: Mapping[str, float]) -> str:
    height = _TOP + _ROW * len(seconds) + 8
    quickest, slowest = min(seconds.values()), max(seconds.values())
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {height}" width="{_WIDTH}"'
        ' font-family="sans-serif" font-size="14" fill="#1f2328">',
        f'<rect width="{_WIDTH}" height="{height}" rx="6" fill="#fff"/>',
        f'<text x="16" y="26" font-weight="bold">{_TITLE}</text>',
    ]
    for row, name in enumerate(sorted(seconds, key=seconds.__getitem__)):
        y, length = _TOP + row * _ROW, round(_LONGEST_BAR * seconds[name] / slowest)
        colour = "#0969da" if name == "fanout" else "#afb8c1"
        label = f"{seconds[name]:.1f} s ({seconds[name] / quickest:.1f}&#215;)"
        lines += [
            f'<text x="{_LEFT - 10}" y="{y + 16}" text-anchor="end">{name}</text>',
            f'<rect x="{_LEFT}" y="{y}" width="{length}" height="22" rx="2" fill="{colour}"/>',
            f'<text x="{_LEFT + length + 8}" y="{y + 16}">{label}</text>',
        ]
    return "\n".join([*lines, "</svg>\n"])
