from typing import TypeAlias

# The name, the type unless it is no tensor, the shape with -1 for a free axis unless the rank is
# unknown, and whether an output's first axis is the row.
_Port: TypeAlias = tuple[str, str | None, list[int] | None, bool]

def read_contract(engine_path: bytes, /) -> tuple[list[_Port], list[_Port], str | None]: ...
def is_engine_file(path: bytes, /) -> bool: ...
