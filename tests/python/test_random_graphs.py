import contextlib

import pytest

from random_graphs.check import NoJudgeError, check

BATCH = 25
# Each graph has kernels to compile and time on a GPU.
BATCHES = {"cpu": 16, "cuda": 4}


@pytest.mark.parametrize("batch", range(max(BATCHES.values())))
def test_random_graphs_agree_with_onnx_runtime(device, batch):
    if batch >= BATCHES[device]:
        pytest.skip("run more with python -m random_graphs")
    verdicts = []
    for seed in range(batch * BATCH, (batch + 1) * BATCH):
        with contextlib.suppress(NoJudgeError):
            verdicts.append(check(seed, device))
    assert not any(verdicts), "\n".join(filter(None, verdicts))
    assert len(verdicts) >= BATCH - 2, "ONNX Runtime refuses too many of the graphs"
