"""The routes of the server. It admits and decodes requests, and hands them to the replicas."""

from __future__ import annotations

import asyncio
import json
import re
import time
from collections import Counter
from dataclasses import dataclass
from typing import Any

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from ray import serve
from ray.exceptions import NodeDiedError, ObjectLostError, OutOfMemoryError, RayActorError
from ray.serve.exceptions import DeploymentUnavailableError
from ray.serve.handle import DeploymentHandle
from starlette.requests import Request
from starlette.responses import Response

from conrod._native import version
from conrod.ray import _protocol
from conrod.ray._batching import Answer
from conrod.ray._body import read_body
from conrod.ray._loopback import confine_replica
from conrod.ray._metrics import Metrics
from conrod.ray._model import Contract
from conrod.ray._protocol import RequestError

APPLICATION = "conrod"
_MODEL_ROUTE = re.compile(r"/v2/models/([^/]+)(?:/versions/([^/]+))?(/ready|/config|/infer)?")
# The ways in which Ray tells that a replica has died, or has taken a result with it.
_DEATHS = (
    DeploymentUnavailableError,
    NodeDiedError,
    ObjectLostError,
    OutOfMemoryError,
    RayActorError,
)


@dataclass(frozen=True)
class Limits:
    max_batch: int
    max_pending: int
    max_request_bytes: int


def _json(content: Any, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(json.dumps(content), status, headers, "application/json")


def _allow(request: Request, method: str) -> None:
    if request.method != method:
        raise RequestError(f"this route takes {method}, not {request.method}", 405)


class Gateway:
    def __init__(
        self,
        contracts: dict[str, Contract],
        replicas: dict[str, DeploymentHandle],  # type: ignore[type-arg]
        limits: Limits,
    ) -> None:
        confine_replica()
        self._contracts = contracts
        self._replicas = replicas
        self._limits = limits
        self._pending = Counter[str]()
        self._metrics = Metrics()
        self._is_stopping = False

    async def drain(self, seconds: float) -> None:
        """Turns new requests away, and waits for those that are pending."""
        self._is_stopping = True
        deadline = time.monotonic() + seconds
        while self._pending.total() > 0 and time.monotonic() < deadline:
            await asyncio.sleep(0.05)

    def _require_not_stopping(self) -> None:
        if self._is_stopping:
            raise RequestError("the server is stopping", 503)

    async def __call__(self, request: Request) -> Response:
        try:
            path = request.scope["path"].rstrip("/")
            if match := _MODEL_ROUTE.fullmatch(path):
                return await self._model_route(request, *match.groups())
            return await self._server_route(request, path)
        except RequestError as error:
            headers = {"Retry-After": "1"} if error.status == 503 else None
            return _json({"error": str(error)}, error.status, headers)

    async def _server_route(self, request: Request, path: str) -> Response:
        if path not in ("/v2", "/v2/health/live", "/v2/health/ready", "/metrics"):
            raise RequestError(f"there is no route {path!r:.200}: see /v2/models/NAME/infer", 404)
        _allow(request, "GET")
        if path == "/v2":
            extensions = ["binary_tensor_data", "model_configuration"]
            return _json({"name": "conrod", "version": version, "extensions": extensions})
        if path == "/v2/health/live":
            return _json({"live": True})
        if path == "/v2/health/ready":
            await self._require_ready(list(self._contracts))
            return _json({"ready": True})
        for name, count in (await self._running()).items():
            self._metrics.replicas.labels(name).set(count)
            self._metrics.pending.labels(name).set(self._pending[name])
        headers = {"Content-Type": CONTENT_TYPE_LATEST}
        return Response(generate_latest(self._metrics.registry), headers=headers)

    async def _model_route(
        self, request: Request, name: str, model_version: str | None, action: str | None
    ) -> Response:
        if name not in self._contracts:
            known = ", ".join(map(repr, self._contracts))
            raise RequestError(f"there is no model {name!r:.200}; the models: {known}", 404)
        if model_version not in (None, _protocol.VERSION):
            raise RequestError(f"{name!r} has only version {_protocol.VERSION}", 404)
        _allow(request, "POST" if action == "/infer" else "GET")
        if action == "/infer":
            return await self._counted_inference(request, name)
        if action == "/ready":
            await self._require_ready([name])
            return _json({"name": name, "ready": True})
        if action == "/config":
            return _json(
                _protocol.configuration(name, self._contracts[name], self._limits.max_batch)
            )
        return _json(_protocol.metadata(name, self._contracts[name]))

    async def _running(self) -> dict[str, int]:
        """How many replicas of each model are up."""
        status = await asyncio.to_thread(serve.status)
        deployments = status.applications[APPLICATION].deployments
        states: dict[str, dict[Any, int]] = {
            name: deployments[handle.deployment_name].replica_states
            for name, handle in self._replicas.items()
        }
        return {name: counts.get("RUNNING", 0) for name, counts in states.items()}

    async def _require_ready(self, names: list[str]) -> None:
        self._require_not_stopping()
        running = await self._running()
        for name in names:
            if running[name] == 0:
                raise RequestError(f"no replica of {name!r} is running yet", 503)

    async def _counted_inference(self, request: Request, name: str) -> Response:
        start = time.perf_counter()
        status = 500
        self._pending[name] += 1
        try:
            response = await self._inference(request, name)
            status = response.status_code
            self._metrics.seconds.labels(name).observe(time.perf_counter() - start)
            return response
        except RequestError as error:
            status = error.status
            raise
        except asyncio.CancelledError:
            status = 499  # what proxies log when the client has left
            raise
        finally:
            self._pending[name] -= 1
            self._metrics.requests.labels(name, status).inc()

    async def _inference(self, request: Request, name: str) -> Response:
        self._require_not_stopping()
        if self._pending[name] > self._limits.max_pending:
            raise RequestError(
                f"{name!r} is overloaded, with {self._limits.max_pending} requests pending: "
                "try again, or raise --replicas or --max-pending",
                503,
            )
        body = await read_body(request, self._limits.max_request_bytes)
        length = request.headers.get(_protocol.HEADER_LENGTH)
        inference = _protocol.read_request(body, length, self._contracts[name])
        answer = await self._ask_replica(name, inference)
        if answer.error is not None:
            raise RequestError(answer.error)
        self._metrics.company.labels(name).observe(answer.company)
        content, headers = _protocol.write_response(name, inference, answer.outputs)
        return Response(content, headers=headers)

    async def _ask_replica(self, name: str, inference: _protocol.Inference) -> Answer:
        # A run changes nothing, so it may be repeated. Only once, as it may be what kills replicas.
        for _ in range(2):
            try:
                call = self._replicas[name].infer.remote(inference.inputs, list(inference.outputs))
                answer: Answer = await call
                return answer
            except _DEATHS:
                continue
        raise RequestError(f"the replicas of {name!r} died or cannot start: try again", 503)
