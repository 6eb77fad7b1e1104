"""The client for asyncio. Cancelling a call's task stops its work on the server."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Mapping
from typing import Any, TypeVar

import grpc
import numpy.typing as npt

from tensord.arrays import Array
from tensord.channel import Channel, Use, is_usable
from tensord.codec import Collector
from tensord.connection import Connection, Tls
from tensord.core import Core, Io
from tensord.graph import Graph
from tensord.session import Session, Tensor
from tensord.v1 import compute_pb2 as pb

T = TypeVar("T")


class _AsyncIo(Io):
    """Kernels, graphs and models run on grpc.aio; the rest waits in a thread."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._channel: Any = None  # It belongs to the event loop of the first call.
        self._use: Use | None = None  # Lasts while that is open.

    async def close(self) -> None:
        if self._use is not None and is_usable():
            await self._channel.close()
            self._use.end()
            self._channel = self._use = None

    async def wait_for(self, blocking: Callable[..., T], *arguments: Any) -> T:
        return await asyncio.to_thread(blocking, *arguments)

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def stream(
        self, channel: Channel, path: str, request: bytes, collector: Collector, **options: Any
    ) -> None:
        channel.check_open()
        if self._use is None:
            self._use = Use()
            self._channel = self._connection.open_channel(grpc.aio)
        chunks = self._channel.unary_stream(path)(request, **options)
        try:
            async for chunk in chunks:
                collector.add(memoryview(chunk))
        finally:
            chunks.cancel()


class AsyncSession:
    """As Session, with `read` for `Tensor.numpy`. Operators queue their work as they do there."""

    def __init__(self, session: Session) -> None:
        self._session = session

    async def put(self, value: Any, dtype: npt.DTypeLike = None) -> Tensor:
        return await asyncio.to_thread(self._session.put, value, dtype)

    async def run(self, kernel: str, /, *tensors: Any, **arguments: Any) -> Any:
        return await asyncio.to_thread(self._session.run, kernel, *tensors, **arguments)

    async def run_graph(
        self, graph: Graph, inputs: Mapping[str, Any] | None = None, /, **named: Any
    ) -> dict[str, Tensor]:
        return await asyncio.to_thread(self._session.run_graph, graph, inputs, **named)

    async def run_model(
        self, name: str, inputs: Mapping[str, Any] | None = None, /, **named: Any
    ) -> dict[str, Tensor]:
        return await asyncio.to_thread(self._session.run_model, name, inputs, **named)

    async def table(self, name: str, tensor: str | None = None) -> Tensor:
        return await asyncio.to_thread(self._session.table, name, tensor)

    async def read(self, tensor: Tensor, timeout: float | None = None) -> Array:
        return await asyncio.to_thread(tensor.numpy, timeout)

    async def sync(self, timeout: float | None = None) -> None:
        await asyncio.to_thread(self._session.sync, timeout)


class AsyncClient:
    """As Client."""

    def __init__(
        self,
        address: str | None = None,
        *,
        token: str | None = None,
        tls: Tls | bool = False,
        timeout: float | None = None,
        max_attempts: int = 8,
    ) -> None:
        connection = Connection(address, token, tls, timeout, max_attempts)
        self._io = _AsyncIo(connection)
        self._core = Core(connection, self._io)

    async def __aenter__(self) -> "AsyncClient":
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    async def close(self) -> None:
        self._core.channel.close()
        await self._io.close()

    @contextlib.asynccontextmanager
    async def session(self, *, timeout: float | None = None) -> AsyncIterator[AsyncSession]:
        # With every kernel known, an operator need not stop the event loop to ask.
        await self.kernels(timeout=timeout)
        with await self._core.session(timeout) as session:
            yield AsyncSession(session)

    async def run(
        self, kernel: str, /, *tensors: Any, timeout: float | None = None, **arguments: Any
    ) -> Any:
        return await self._core.run(kernel, tensors, arguments, timeout)

    async def run_graph(
        self,
        graph: Graph,
        inputs: Mapping[str, Any] | None = None,
        /,
        *,
        timeout: float | None = None,
        **named: Any,
    ) -> dict[str, Array]:
        return await self._core.run_graph(graph, {**(inputs or {}), **named}, timeout)

    async def run_model(
        self,
        name: str,
        inputs: Mapping[str, Any] | None = None,
        /,
        *,
        timeout: float | None = None,
        **named: Any,
    ) -> dict[str, Array]:
        return await self._core.run_model(name, {**(inputs or {}), **named}, timeout)

    async def kernel(self, name: str, *, timeout: float | None = None) -> pb.KernelInfo:
        return (await self._core.kernel(name, timeout)).info

    async def kernels(self, *, timeout: float | None = None) -> list[pb.KernelInfo]:
        return await self._core.kernels("", timeout)

    async def models(self, name: str = "", *, timeout: float | None = None) -> list[pb.ModelInfo]:
        return list((await self._core.models(name, timeout)).models)

    async def model_problems(self, *, timeout: float | None = None) -> list[pb.ModelProblem]:
        return list((await self._core.models("", timeout)).problems)

    async def server_info(self, *, timeout: float | None = None) -> pb.GetServerInfoResponse:
        return await self._core.server_info(timeout)
