"""What `conrod doctor` asks of the package."""

import platform
from importlib import metadata

from conrod._native import Error, version
from conrod.ray import _cluster


def main() -> int:
    print(f"{platform.python_version()} with conrod {version}")
    try:
        _cluster.require(*_cluster.FOR_SERVING, "pyarrow")
    except Error as error:
        print(error, end="")
        return 1
    print(metadata.version("ray"), end="")
    return 0
