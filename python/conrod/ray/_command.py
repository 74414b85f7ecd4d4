"""`conrod serve`, to which the command hands over."""

from __future__ import annotations

import argparse
import math
import os
import signal
import socket
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path
from typing import NoReturn

import numpy as np

from conrod._native import Error
from conrod._plugin import load_plugin
from conrod.ray import _cluster, _protocol
from conrod.ray._model import Model, engine_file, read_contract

_RAY_SETTINGS = {
    # By default Ray's workers yield the processor to any other program, which a server must not.
    "RAY_worker_niceness": "0",
    # A replica whose cores are all at work may take over the default 0.1 s to tell its load.
    "RAY_SERVE_QUEUE_LENGTH_RESPONSE_DEADLINE_S": "1",
    # On a busy machine the proxy needs longer to start than the default 5 s, and would be killed.
    "RAY_SERVE_PROXY_READY_CHECK_TIMEOUT_S": "60",
    "RAY_COLOR_PREFIX": "0",
    # Ray's processes warn of their own deprecated calls.
    "PYTHONWARNINGS": "ignore::DeprecationWarning",
}
_STOP_SIGNALS = [each for each in signal.Signals if each.name in ("SIGTERM", "SIGHUP")]


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"error: {message}\n  see conrod serve --help\n")


def _number(kind: type[float], low: float, high: float) -> Callable[[str], float]:
    def parse(text: str) -> float:
        try:
            value = kind(text)
        except ValueError:
            value = math.nan
        if not low <= value <= high:
            raise argparse.ArgumentTypeError(f"{text!r} is not a number from {low} to {high}")
        return value

    return parse


def _parse_arguments() -> argparse.Namespace:
    parser = _Parser(
        prog="conrod serve",
        description="Serves engines over HTTP with the Open Inference Protocol (KServe v2).",
        allow_abbrev=False,
    )
    add = parser.add_argument

    def count(flag: str, default: int | None, most: int, text: str) -> None:
        add(flag, type=_number(int, 1, most), default=default, metavar="N", help=text)

    add(
        "engines", nargs="+", metavar="ENGINE", help="an engine or ONNX file, which names its model"
    )
    add("--host", default="127.0.0.1", help="where to listen (127.0.0.1); 0.0.0.0 is everywhere")
    add("--port", type=_number(int, 0, 65535), default=8000, metavar="N", help="(8000); 0 is any")
    add("--address", help="the Ray cluster to run on; by default, a local one is started")
    add("--device", choices=["auto", "cpu", "cuda"], default="auto", help="auto takes GPUs if any")
    add("--plugin", action="append", default=[], metavar="LIBRARY", help="custom operators")
    count("--replicas", 1, 1024, "processes for each model (1)")
    count("--threads", None, 1024, "CPU threads of each replica; by default, an equal share")
    count("--max-batch", 16, 4096, "the most rows that requests are joined into (16)")
    count("--max-pending", 128, 10_000, "requests for one model beyond which it answers 503 (128)")
    add(
        "--max-request-mb",
        type=_number(float, 0.001, 100_000),
        default=512,
        metavar="N",
        help="the size beyond which it answers 413 (512)",
    )
    add(
        "--timeout",
        type=_number(float, 0.001, math.inf),
        default=300,
        metavar="SECONDS",
        help="the time after which a run fails (300)",
    )
    options = parser.parse_intermixed_args()
    options.address = options.address or os.environ.get("RAY_ADDRESS") or "local"
    names = [Path(path).stem for path in options.engines]
    for name in names:
        if names.count(name) > 1:
            parser.error(f"two files would both be the model {name!r}: rename one")
    return options


def _read_model(path: str) -> Model:
    name = Path(path).stem
    with engine_file(path) as file:
        contract = read_contract(file)
        _protocol.check_servable(name, contract)
        return Model(contract, np.fromfile(file, np.uint8))


def _free_port(host: str, port: int) -> int:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        with socket.create_server((host, port), family=family) as probe:
            return int(probe.getsockname()[1])
    except OSError as error:
        raise Error(
            f"cannot listen on {host!r}, port {port}: {error.strerror}\n"
            "  choose another with --host or --port"
        ) from error


def _stop(*_: object) -> NoReturn:
    # `timeout` sends its signal twice. Only Ctrl-C cuts short the wait for pending requests.
    for number in _STOP_SIGNALS:
        signal.signal(number, lambda *_: None)
    raise KeyboardInterrupt


def _stop_on_signals() -> None:
    for number in (signal.SIGINT, *_STOP_SIGNALS):
        # nohup asks that a hang-up be ignored.
        if number.name != "SIGHUP" or signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _stop)


@contextmanager
def _children_deaf_to_stop_signals() -> Iterator[None]:
    """`kill %1`, `timeout` and systemd signal every process, and Ray must outlive the requests."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, _STOP_SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _serve(options: argparse.Namespace) -> None:
    _cluster.require(*_cluster.FOR_SERVING)
    options.plugin = [os.path.abspath(path) for path in options.plugin]
    for path in options.plugin:
        load_plugin(path)
    models = {Path(path).stem: _read_model(path) for path in options.engines}
    for name, model in models.items():
        if model.contract.batching_obstacle is not None and options.max_batch > 1:
            why = model.contract.batching_obstacle
            print(f"note: {name!r} runs one request at a time: {why}", file=sys.stderr)
    # The head of another cluster may be another machine, whose ports only Ray can try.
    if options.port == 0 or options.address == "local":
        options.port = _free_port(options.host, options.port)

    settings = {name: os.environ.setdefault(name, value) for name, value in _RAY_SETTINGS.items()}
    workers = {"env_vars": settings}
    with ExitStack() as stack:
        shields = options.address == "local" and hasattr(signal, "pthread_sigmask")
        with _children_deaf_to_stop_signals() if shields else nullcontext():
            stack.enter_context(_cluster.connect(options.address, runtime_env=workers))
            _stop_on_signals()
        from conrod.ray._server import serving, watch_ray

        with serving(models, options):
            host = f"[{options.host}]" if ":" in options.host else options.host
            names = ", ".join(map(repr, models))
            models.clear()  # the object store has them now
            print(f"serving {names} at http://{host}:{options.port}", flush=True)
            try:
                watch_ray()
            except KeyboardInterrupt:
                print("stopping", file=sys.stderr)


def main() -> int:
    options = _parse_arguments()
    try:
        _serve(options)
    except Error as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        return 130
    return 0
