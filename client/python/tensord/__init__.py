"""A client for tensord, a gRPC service that computes on tensors. NumPy arrays go in and out."""

from tensord.aio import AsyncClient, AsyncSession
from tensord.client import Client
from tensord.connection import Tls
from tensord.errors import (
    DeadlineExceededError,
    Error,
    InvalidArgumentError,
    NotFoundError,
    ResourceExhaustedError,
    UnauthenticatedError,
    UnavailableError,
)
from tensord.graph import Graph, Value
from tensord.session import Session, Tensor

__all__ = [
    "AsyncClient",
    "AsyncSession",
    "Client",
    "DeadlineExceededError",
    "Error",
    "Graph",
    "InvalidArgumentError",
    "NotFoundError",
    "ResourceExhaustedError",
    "Session",
    "Tensor",
    "Tls",
    "UnauthenticatedError",
    "UnavailableError",
    "Value",
]
