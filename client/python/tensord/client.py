"""The blocking client."""

from collections.abc import Mapping
from typing import Any

from tensord.arrays import Array
from tensord.connection import Connection, Tls
from tensord.core import Core, Io, finish
from tensord.graph import Graph
from tensord.session import Session
from tensord.v1 import compute_pb2 as pb


class Client:
    """Calls a tensord server, or balances over the replicas behind a name. Thread-safe.

    `address` is HOST:PORT, unix:PATH or ipv4:IP:PORT,IP:PORT; it defaults to $TENSORD_ADDRESS and
    then to localhost:50051. `timeout` is in seconds, for a call and its retries together.
    """

    def __init__(
        self,
        address: str | None = None,
        *,
        token: str | None = None,
        tls: Tls | bool = False,
        timeout: float | None = None,
        max_attempts: int = 8,
    ) -> None:
        self._core = Core(Connection(address, token, tls, timeout, max_attempts), Io())

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._core.channel.close()

    @property
    def address(self) -> str:
        return self._core.connection.address

    def session(self, *, timeout: float | None = None) -> Session:
        """`timeout` bounds each wait for the server, and not the session's life."""
        return finish(self._core.session(timeout))

    def run(
        self, kernel: str, /, *tensors: Any, timeout: float | None = None, **arguments: Any
    ) -> Any:
        """Returns an array, or a tuple of them from a kernel that can have several outputs.

        Inputs go by name or in the kernel's order, and attributes by name.
        """
        return finish(self._core.run(kernel, tensors, arguments, timeout))

    def run_graph(
        self,
        graph: Graph,
        inputs: Mapping[str, Any] | None = None,
        /,
        *,
        timeout: float | None = None,
        **named: Any,
    ) -> dict[str, Array]:
        """Inputs go by keyword, or in a dict if their names do not suit that."""
        return finish(self._core.run_graph(graph, {**(inputs or {}), **named}, timeout))

    def run_model(
        self,
        name: str,
        inputs: Mapping[str, Any] | None = None,
        /,
        *,
        timeout: float | None = None,
        **named: Any,
    ) -> dict[str, Array]:
        """As `run_graph`, for a model that the server has loaded."""
        return finish(self._core.run_model(name, {**(inputs or {}), **named}, timeout))

    def kernel(self, name: str, *, timeout: float | None = None) -> pb.KernelInfo:
        return finish(self._core.kernel(name, timeout)).info

    def kernels(self, *, timeout: float | None = None) -> list[pb.KernelInfo]:
        return finish(self._core.kernels("", timeout))

    def models(self, name: str = "", *, timeout: float | None = None) -> list[pb.ModelInfo]:
        """All of them, or the one of that name."""
        return list(finish(self._core.models(name, timeout)).models)

    def model_problems(self, *, timeout: float | None = None) -> list[pb.ModelProblem]:
        """What lies in the server's model folder, and is not served as it lies there."""
        return list(finish(self._core.models("", timeout)).problems)

    def server_info(self, *, timeout: float | None = None) -> pb.GetServerInfoResponse:
        return finish(self._core.server_info(timeout))
