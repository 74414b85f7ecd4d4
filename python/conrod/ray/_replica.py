"""One process that holds an engine and answers the gateway."""

from __future__ import annotations

import asyncio
import functools
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import ray
from ray import serve

from conrod import _engine
from conrod._plugin import load_plugin
from conrod.ray._batching import Answer, Arrays, run_alone, run_together
from conrod.ray._loopback import confine_replica
from conrod.ray._model import engine_file


@dataclass(frozen=True)
class Setup:
    name: str
    # The engine file in Ray's object store: nodes need no shared disk, and a replica that starts
    # again serves what the others do, whatever has become of the file.
    content: ray.ObjectRef  # type: ignore[type-arg]
    device: str
    threads: int | None
    # 1 unless the engine's rows are independent.
    max_batch: int
    plugins: list[str]
    timeout: float


class Replica:
    def __init__(self, setup: Setup) -> None:
        confine_replica()
        for library in setup.plugins:
            load_plugin(library)
        with engine_file(memoryview(ray.get(setup.content)), setup.name) as path:
            engine = _engine.load(path, setup.device, setup.threads)
        self._run = functools.partial(engine.run, timeout=setup.timeout)
        self._max_batch = setup.max_batch
        # One run at a time has all the threads, and the event loop stays free to gather the next.
        self._worker = ThreadPoolExecutor(1)
        self._run_waiting.set_max_batch_size(setup.max_batch)  # type: ignore[attr-defined]

    async def infer(self, inputs: Arrays, wanted: list[str]) -> Answer:
        answer: Answer
        if self._max_batch > 1:
            answer = await self._run_waiting(inputs)
        else:
            answer = await asyncio.wrap_future(self._worker.submit(run_alone, self._run, inputs))
        outputs = {name: array for name, array in answer.outputs.items() if name in wanted}
        return answer._replace(outputs=outputs)

    # A batch is whatever came during the last run, so a lone request waits for nothing.
    @serve.batch(batch_wait_timeout_s=0)
    async def _run_waiting(self, requests: list[Arrays]) -> list[Answer]:
        work = self._worker.submit(run_together, self._run, requests, self._max_batch)
        return await asyncio.wrap_future(work)
