"""Joins a Ray cluster, or starts one that speaks to nothing beyond this machine."""

from __future__ import annotations

import importlib.util
import logging
import os
import secrets
import site
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from conrod._native import Error

FOR_SERVING = ("prometheus_client", "starlette", "uvicorn")
_NO_REPORTS = {"RAY_USAGE_STATS_ENABLED": "0"}
# Despite its name, this is what keeps Ray on loopback on Linux too. Without it Ray listens on
# every interface, and finds its own address by aiming a socket at a public name server.
_LOOPBACK = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}


def require(*modules: str) -> None:
    """Fails, with the remedy, unless Ray and these, which its extras bring, are installed."""
    for module in ("ray", *modules):
        if importlib.util.find_spec(module) is None:
            what = "Ray" if module == "ray" else f"{module}, which Ray needs for this,"
            raise Error(f"{what} is not installed\n  pip install 'conrod[ray]'")


@contextmanager
def _environment(values: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in values}
    os.environ.update(values)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


def _choose_token() -> None:
    """Ray's processes must agree on a token, though they see different home folders."""
    if "RAY_AUTH_TOKEN" in os.environ or "RAY_AUTH_TOKEN_PATH" in os.environ:
        return
    if (saved := Path.home() / ".ray" / "auth_token").is_file():
        os.environ["RAY_AUTH_TOKEN_PATH"] = str(saved)
    else:
        os.environ["RAY_AUTH_TOKEN"] = secrets.token_hex(32)


def _start_local(stack: ExitStack, options: dict[str, Any]) -> None:
    import ray
    from ray._private import ray_constants as constants

    # This process has read the variable by now, so it is told directly.
    stack.enter_context(_environment(_LOOPBACK))
    stack.callback(setattr, constants, "ENABLE_RAY_CLUSTER", constants.ENABLE_RAY_CLUSTER)
    constants.ENABLE_RAY_CLUSTER = False
    _choose_token()

    # Even with its reports off, Ray asks the metadata addresses of three clouds which one it is on,
    # unless a file in the home folder tells it. So its daemons get a home that holds that file,
    # and the workers get the user's back.
    home = stack.enter_context(tempfile.TemporaryDirectory(prefix="conrod-ray-"))
    Path(home, "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    runtime = dict(options.pop("runtime_env", None) or {})
    runtime["env_vars"] = {"HOME": str(Path.home()), **runtime.get("env_vars", {})}
    # Detecting a TPU asks Google's metadata server too.
    resources = {"TPU": 0, **(options.pop("resources", None) or {})}
    options.setdefault("include_dashboard", False)
    with _environment({"PYTHONUSERBASE": site.getuserbase(), "HOME": home}):
        stack.callback(ray.shutdown)
        try:
            ray.init("local", runtime_env=runtime, resources=resources, **options)
        except Exception as error:  # Ray raises the bare class when its start takes too long
            raise Error(
                f"a local Ray does not start: {error}\n"
                "  its logs are in ray/session_latest under the temporary folder; "
                "if the machine was busy, try again"
            ) from error


def _join(stack: ExitStack, address: str, options: dict[str, Any]) -> None:
    import ray

    stack.callback(ray.shutdown)
    try:
        ray.init(address, **options)
    except (OSError, ValueError, ray.exceptions.RayError) as error:
        raise Error(
            f"cannot join the Ray cluster at {address!r}: {error}\n"
            "  give the address that `ray start --head` printed, or none for a local Ray"
        ) from error


@contextmanager
def connect(address: str | None = None, **options: Any) -> Iterator[None]:
    """Connects to Ray for the length of a `with` block. `options` go to `ray.init`.

    With no address here or in $RAY_ADDRESS, it starts a local Ray that listens on loopback alone
    and contacts no other host, and stops it afterwards.
    """
    require()
    options.setdefault("logging_level", logging.WARNING)
    with ExitStack() as stack:
        stack.enter_context(_environment(_NO_REPORTS))
        address = address or os.environ.get("RAY_ADDRESS") or "local"
        if address == "local":
            _start_local(stack, options)
        else:
            _join(stack, address, options)
        yield
