"""Reads a request's body, and never more of it than is allowed."""

from __future__ import annotations

import asyncio
import zlib

from ray.exceptions import TaskCancelledError
from starlette.requests import ClientDisconnect, Request

from conrod.ray._protocol import RequestError

_PATIENCE_SECONDS = 60


def _too_large(most: int) -> RequestError:
    return RequestError(
        f"the request is larger than {most} bytes: send less, or raise --max-request-mb", 413
    )


async def _receive(request: Request, most: int) -> bytes:
    chunks: list[bytes] = []
    size = 0
    stream = request.stream()
    try:
        while chunk := await asyncio.wait_for(anext(stream, b""), _PATIENCE_SECONDS):
            size += len(chunk)
            if size > most:
                raise _too_large(most)
            chunks.append(chunk)
    # When a client leaves, Ray may cancel the call that fetches its body.
    except (asyncio.TimeoutError, ClientDisconnect, TaskCancelledError):
        raise RequestError(f"the body stopped coming after {size} bytes", 408) from None
    return b"".join(chunks)


def _inflate(body: bytes, most: int) -> bytes:
    either_header = zlib.MAX_WBITS | 32
    inflater = zlib.decompressobj(either_header)
    try:
        content = inflater.decompress(body, most + 1)
    except zlib.error as error:
        raise RequestError(f"the body cannot be decompressed: {error}") from None
    if len(content) > most:
        raise _too_large(most)
    if not inflater.eof or inflater.unused_data:
        raise RequestError("the compressed body is cut short, or has bytes after its end")
    return content


async def read_body(request: Request, most: int) -> bytes:
    encoding = request.headers.get("Content-Encoding", "identity").strip().lower()
    if encoding not in ("identity", "gzip", "deflate"):
        raise RequestError(f"Content-Encoding is {encoding!r:.40}: use gzip, deflate or none", 415)
    if int(request.headers.get("Content-Length", 0)) > most:
        raise _too_large(most)
    body = await _receive(request, most)
    return body if encoding == "identity" else await asyncio.to_thread(_inflate, body, most)
