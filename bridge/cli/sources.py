"""The source that a command names."""

from bridge.sources.parts.listing import Files, files


def source_of(paths: list[str], glob: str | None) -> str | Files:
    if len(paths) == 1 and glob is None:
        return paths[0]
    return files(*paths, glob=glob)
