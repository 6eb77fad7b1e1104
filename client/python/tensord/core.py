"""What the blocking and the asyncio client do, written once as coroutines.

They differ only in their `Io`. The blocking one never suspends, so `finish` needs no event loop.
"""

import copy
import functools
import time
from collections.abc import Awaitable, Callable, Coroutine, Iterator, Sequence
from typing import Any, TypeVar

import grpc

from tensord import errors, wire
from tensord.arrays import Array, is_plain
from tensord.calls import Call, Kernel, graph_call, model_call
from tensord.channel import Channel, Use
from tensord.codec import Collector
from tensord.connection import Attempts, Connection, path_of
from tensord.graph import Graph
from tensord.session import Session
from tensord.stream import Stream
from tensord.v1 import compute_pb2 as pb

T = TypeVar("T")
Outputs = list[tuple[str, Array]]

_SESSION_BATCH_BYTES = 1 << 20
_HEALTH_CHECK = "/grpc.health.v1.Health/Check"
_NO_ANSWER = (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.DEADLINE_EXCEEDED)


class Io:
    """Blocks."""

    async def wait_for(self, blocking: Callable[..., T], *arguments: Any) -> T:
        return blocking(*arguments)

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    async def stream(
        self, channel: Channel, path: str, request: bytes, collector: Collector, **options: Any
    ) -> None:
        chunks = channel.get().unary_stream(path)(request, **options)
        try:
            for chunk in chunks:
                collector.add(memoryview(chunk))
        except BaseException:
            chunks.cancel()  # Stops the server's work after a KeyboardInterrupt.
            raise


def finish(work: Coroutine[Any, Any, T]) -> T:
    try:
        work.send(None)
    except StopIteration as end:
        result: T = end.value
        return result
    raise AssertionError("blocking work was suspended")


class Core:
    def __init__(self, connection: Connection, io: Io) -> None:
        self.connection = connection
        self.channel = Channel(functools.partial(connection.open_channel, grpc))
        self._io = io
        self._kernels: dict[str, Kernel] = {}

    async def run(
        self, name: str, tensors: Sequence[Any], arguments: dict[str, Any], timeout: float | None
    ) -> Any:
        attempts = Attempts(self.connection, timeout)
        kernel = await self.kernel(name, attempts.time_left)
        outputs = await self._execute(kernel.call(tensors, arguments), attempts)
        return kernel.result([array for _, array in outputs])

    async def run_graph(
        self, graph: Graph, inputs: dict[str, Any], timeout: float | None
    ) -> dict[str, Array]:
        call = graph_call(graph.proto, inputs)
        return dict(await self._execute(call, Attempts(self.connection, timeout)))

    async def run_model(
        self, name: str, inputs: dict[str, Any], timeout: float | None
    ) -> dict[str, Array]:
        attempts = Attempts(self.connection, timeout)
        call = await self.model_call(name, inputs, attempts.time_left)
        return dict(await self._execute(call, attempts))

    async def model_call(self, name: str, inputs: dict[str, Any], timeout: float | None) -> Call:
        needs_dtypes = bool(name) and any(map(is_plain, inputs.values()))
        declared = (await self.models(name, timeout)).models[0].inputs if needs_dtypes else ()
        return model_call(name, declared, inputs)

    async def session(self, timeout: float | None) -> Session:
        timeout = self.connection.timeout if timeout is None else timeout
        attempts = Attempts(self.connection, timeout)
        limit = await self._request_limit(attempts)
        return await self._retry(
            attempts, lambda: self._io.wait_for(self._open_session, limit, timeout, None)
        )

    async def kernel(self, name: str, timeout: float | None) -> Kernel:
        if not name:
            raise errors.InvalidArgumentError("kernel must be a kernel's name, but is empty")
        return self._kernels.get(name) or Kernel((await self.kernels(name, timeout))[0])

    async def kernels(self, name: str, timeout: float | None) -> list[pb.KernelInfo]:
        answer = await self._query("ListKernels", pb.ListKernelsRequest(name=name), timeout)
        kernels = list(pb.ListKernelsResponse.FromString(answer).kernels)
        self._kernels.update({info.name: Kernel(info) for info in kernels})
        return kernels

    async def models(self, name: str, timeout: float | None) -> pb.ListModelsResponse:
        answer = await self._query("ListModels", pb.ListModelsRequest(name=name), timeout)
        listing: pb.ListModelsResponse = pb.ListModelsResponse.FromString(answer)
        return listing

    async def server_info(self, timeout: float | None) -> pb.GetServerInfoResponse:
        answer = await self._query("GetServerInfo", pb.GetServerInfoRequest(), timeout)
        info: pb.GetServerInfoResponse = pb.GetServerInfoResponse.FromString(answer)
        return info

    async def _query(self, method: str, request: Any, timeout: float | None) -> bytes:
        attempts = Attempts(self.connection, timeout)
        encoded, metadata = request.SerializeToString(), self.connection.metadata()

        def attempt() -> Any:
            return self.channel.get().unary_unary(path_of(method))(
                encoded, attempts.time_left, metadata
            )

        answer: bytes = await self._retry(attempts, lambda: self._io.wait_for(attempt))
        return answer

    async def _retry(self, attempts: Attempts, attempt: Callable[[], Awaitable[T]]) -> T:
        with Use():
            while True:
                try:
                    result = await attempt()
                except grpc.RpcError as failure:
                    await self._back_off(
                        attempts, errors.from_rpc(failure, self.connection.address)
                    )
                except errors.Error as error:
                    await self._back_off(attempts, error)
                else:
                    self.connection.ever_reached = True
                    return result

    async def _back_off(self, attempts: Attempts, error: errors.Error) -> None:
        """Waits until the next attempt is due. Raises `error` if there is to be none."""
        if not self.connection.ever_reached:
            # A busy server and an absent one give the same code, but only one of them answers.
            self.connection.ever_reached = error.code not in _NO_ANSWER or await self._io.wait_for(
                self._answers, attempts.time_left, False
            )
        seconds = attempts.delay_after(error)
        end = time.monotonic() + seconds
        # Nothing drives a channel's attempts to reconnect unless a call waits on it.
        await self._io.wait_for(self._answers, seconds, True)
        await self._io.sleep(max(end - time.monotonic(), 0))

    def _answers(self, timeout: float | None, wait_for_ready: bool) -> bool:
        check = self.channel.get().unary_unary(_HEALTH_CHECK)
        try:
            check(b"", timeout, wait_for_ready=wait_for_ready)
        except grpc.RpcError as failure:
            return failure.code() not in _NO_ANSWER
        return True

    async def _request_limit(self, attempts: Attempts) -> int:
        limit = self.connection.max_request_bytes
        if not limit:
            limit = (await self.server_info(attempts.time_left)).max_request_bytes
            self.connection.max_request_bytes = limit
        return limit

    async def _execute(self, call: Call, attempts: Attempts) -> Outputs:
        method, parts = call.request()
        limit = await self._request_limit(attempts)
        if wire.size(parts) > limit:
            return await self._retry(
                attempts, lambda: self._execute_in_session(call, limit, attempts)
            )
        request = b"".join(parts)
        return await self._retry(
            attempts, lambda: self._execute_in_message(method, request, attempts)
        )

    async def _execute_in_message(self, method: str, request: bytes, attempts: Attempts) -> Outputs:
        collector, metadata = Collector(), self.connection.metadata(len(request))
        await self._io.stream(
            self.channel,
            path_of(method),
            request,
            collector,
            timeout=attempts.time_left,
            metadata=metadata,
        )
        return collector.finish()

    async def _execute_in_session(self, call: Call, limit: int, attempts: Attempts) -> Outputs:
        wait_for = self._io.wait_for
        with await wait_for(self._open_session, limit, None, attempts.time_left) as session:
            outputs = await wait_for(session._execute, call)
            return [(name, await wait_for(tensor.numpy)) for name, tensor in outputs]

    def _open_session(self, limit: int, timeout: float | None, lifetime: float | None) -> Session:
        def start(requests: Iterator[bytes]) -> Any:
            call = self.channel.get().stream_stream(path_of("Session"))
            return call(requests, lifetime, self.connection.metadata())

        stream = Stream(start, self.connection.address, min(limit, _SESSION_BATCH_BYTES))
        session = Session(_Catalog(self), stream, timeout)
        try:
            session.sync()
        except BaseException:
            session.close()
            raise
        return session


class _Catalog:
    """Sessions block, whichever client made them."""

    def __init__(self, core: Core) -> None:
        self._core = copy.copy(core)
        self._core._io = Io()

    def kernel(self, name: str) -> Kernel:
        return finish(self._core.kernel(name, None))

    def model_call(self, name: str, inputs: dict[str, Any]) -> Call:
        return finish(self._core.model_call(name, inputs, None))
