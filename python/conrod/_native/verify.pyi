from conrod._native import Engine, _Datum, _Samples

def verify(
    engine: Engine,
    samples: _Samples,
    tolerance: float | None,
    expected: list[_Datum] | None,
    against: tuple[bytes, bool] | None,
    nodes: bool,
) -> tuple[str, str]: ...
