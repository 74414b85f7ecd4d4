"""Starts `conrod serve`, talks to it, and sees that it leaves nothing behind."""

import contextlib
import http.client
import json
import re
import subprocess
import threading
import time

import psutil
import tritonclient.http as triton
from tritonclient.utils import np_to_triton_dtype

from command import CONROD


def wait_until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.1)
    return result


def is_alive(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def listeners(processes):
    """The address of each listening socket."""
    found = set()
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            sockets = process.net_connections()
            found |= {each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN}
    return found


def replicas_among(processes):
    """Those that hold the first model, by the title that Ray gives them."""
    found = []
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            if " ".join(process.cmdline()).startswith("ray::ServeReplica:conrod:model0"):
                found.append(process)
    return found


@contextlib.contextmanager
def suspended(process):
    process.suspend()
    try:
        yield
    finally:
        process.resume()


@contextlib.contextmanager
def started(*line, **options):
    """A process that is asked to stop afterwards. All that it started must then end too."""
    process = psutil.Popen([str(word) for word in line], text=True, **options)
    try:
        yield process
    finally:
        family = process.children(recursive=True) if is_alive(process) else []
        try:
            if is_alive(process):
                process.terminate()
            process.wait(180)
            wait_until(lambda: not any(map(is_alive, family)), 60)
        finally:
            for each in filter(is_alive, [process, *family]):
                each.kill()


class Server:
    def __init__(self, process, address):
        self.process = process
        self.address = address

    def processes(self):
        return [self.process, *self.process.children(recursive=True)]

    def client(self, **options):
        return triton.InferenceServerClient(self.address, network_timeout=300, **options)

    def request(self, path, body=None, headers=None):
        """The status and the text of the response."""
        with contextlib.closing(http.client.HTTPConnection(self.address, timeout=300)) as link:
            content = json.dumps(body) if isinstance(body, dict) else body
            link.request("GET" if body is None else "POST", path, content, headers or {})
            response = link.getresponse()
            return response.status, response.read().decode()

    def metric(self, name):
        match = re.search(rf"^{re.escape(name)} (\S+)$", self.request("/metrics")[1], re.MULTILINE)
        return float(match[1]) if match else 0


@contextlib.contextmanager
def serve(*arguments, code=0, **options):
    line = [CONROD, "serve", *arguments, "--port", 0]
    with started(*line, stdout=subprocess.PIPE, **options) as process:
        watchdog = threading.Timer(400, process.terminate)
        watchdog.start()
        ready = next((each for each in process.stdout if each.startswith("serving ")), None)
        watchdog.cancel()
        assert ready, "the server did not start"
        yield Server(process, ready.split("http://")[1].strip())
    assert process.wait() == code


def triton_inputs(feed, binary=True):
    return [
        triton.InferInput(name, list(x.shape), np_to_triton_dtype(x.dtype)).set_data_from_numpy(
            x, binary
        )
        for name, x in feed.items()
    ]


def arrays(result):
    return {
        each["name"]: result.as_numpy(each["name"]) for each in result.get_response()["outputs"]
    }


def infer(client, model, feed, **options):
    return arrays(client.infer(model, triton_inputs(feed), **options))
