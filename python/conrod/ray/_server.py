"""Lays a gateway and each model's replicas out on the cluster, as one Ray Serve application."""

from __future__ import annotations

import logging
import math
import time
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, NoReturn

import ray
from ray import serve
from ray._private.state import available_resources_per_node

from conrod._native import Error
from conrod.ray._gateway import APPLICATION, Gateway, Limits
from conrod.ray._model import Model
from conrod.ray._replica import Replica, Setup

_QUIET = {"log_level": "WARNING", "enable_access_log": False}
_DRAIN_SECONDS = 30
_COMMON: dict[str, Any] = {
    "logging_config": _QUIET,
    "health_check_period_s": 1,
    "graceful_shutdown_wait_loop_s": 0.2,
}


def _free(resource: str) -> list[float]:
    """On each node. A replica that asked for what other jobs hold would wait for them to end."""
    return [free.get(resource, 0) for free in available_resources_per_node().values()]


def _share(amounts: list[float], replicas: int) -> float:
    """The most of the nodes' amounts that each replica can have, given that none spans two."""
    shares = (amount / parts for amount in amounts for parts in range(1, replicas + 1) if amount)
    # Ray counts in ten-thousandths.
    rounded = (math.floor(share * 10_000) / 10_000 for share in shares)
    fitting = (s for s in rounded if sum(math.floor(a / s + 1e-9) for a in amounts) >= replicas)
    return max(fitting, default=0)


def _resources(options: Namespace, replicas: int) -> tuple[dict[str, float], str, int]:
    """What Ray is asked for each replica, and the device and threads that go with it."""
    has_gpu = ray.cluster_resources().get("GPU", 0) > 0
    if options.device == "cuda" and not has_gpu:
        raise Error("Ray sees no GPU\n  see what `conrod doctor` says, or use the device 'cpu'")
    if has_gpu and options.device != "cpu":
        gpus = sum(map(math.floor, _free("GPU")))
        if gpus == 0:
            raise Error("other jobs hold every GPU of the cluster\n  wait, or use the device 'cpu'")
        fraction = math.floor(10_000 / math.ceil(replicas / gpus)) / 10_000
        return {"num_cpus": 0, "num_gpus": fraction}, options.device, options.threads or 1
    cores = _share(_free("CPU"), replicas)
    threads = options.threads or max(1, int(cores))
    return {"num_cpus": min(cores, threads)}, "cpu", threads


def _application(models: dict[str, Model], options: Namespace) -> serve.Application:
    resources, device, threads = _resources(options, len(models) * options.replicas)
    replicas = {}
    for number, (name, model) in enumerate(models.items()):
        max_batch = options.max_batch if model.contract.batching_obstacle is None else 1
        deployment = serve.deployment(Replica).options(
            # A file's name may hold what Ray's names may not.
            name=f"model{number}",
            num_replicas=options.replicas,
            ray_actor_options=resources,
            # One batch runs while the next gathers. Ray Serve warns below its default batch of 10.
            max_ongoing_requests=max(2 * max_batch, 10),
            **_COMMON,
        )
        setup = Setup(
            name,
            ray.put(model.content),
            device,
            threads,
            max_batch,
            options.plugin,
            options.timeout,
        )
        replicas[name] = deployment.bind(setup)

    limits = Limits(options.max_batch, options.max_pending, int(options.max_request_mb * 1e6))
    gateway = serve.deployment(Gateway).options(
        ray_actor_options={"num_cpus": 0},
        # The gateway itself turns away what is too much, and health checks must still reach it.
        max_ongoing_requests=len(models) * options.max_pending + 1000,
        **_COMMON,
    )
    contracts = {name: model.contract for name, model in models.items()}
    application: serve.Application = gateway.bind(contracts, replicas, limits)
    return application


def watch_ray() -> NoReturn:
    """Fails once Ray is gone, so that whatever started the server can start it again."""
    here = ray.get_runtime_context().get_node_id()
    while any(node["Alive"] and node["NodeID"] == here for node in ray.nodes()):
        time.sleep(1)
    raise Error(
        "Ray has died on this machine, so nothing is served any more\n"
        "  its logs are in ray/session_latest under the temporary folder"
    )


@contextmanager
def serving(models: dict[str, Model], options: Namespace) -> Iterator[None]:
    """Serves for the length of a `with` block, and then lets pending requests finish."""
    logging.getLogger("ray.serve").setLevel(logging.WARNING)
    application = _application(models, options)
    if serve.status().proxies:
        raise Error(
            "Ray Serve already runs on this cluster, and has one port for all its applications\n"
            "  give every engine to one `conrod serve`, or stop the other with `serve shutdown`"
        )
    try:
        try:
            address = {"host": options.host, "port": options.port}
            serve.start(proxy_location="HeadOnly", http_options=address, logging_config=_QUIET)
            gateway = serve.run(application, name=APPLICATION)
        except (RuntimeError, ray.exceptions.RayError) as error:
            cause = str(error).rpartition("conrod.Error: ")[2].strip()
            raise Error(f"the server cannot start: {cause}") from error
        yield
        with suppress(TimeoutError, ray.exceptions.RayError):
            gateway.drain.remote(_DRAIN_SECONDS).result(timeout_s=_DRAIN_SECONDS + 1)
            # This waits for the last responses to leave the gateway.
            serve.delete(APPLICATION)
    finally:
        # A local Ray ends with this process, and takes all of this with it.
        if options.address != "local":
            serve.shutdown()
