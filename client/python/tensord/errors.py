"""Exceptions. Each carries a gRPC status code, and the server's message if it came from there."""

import grpc


class Error(Exception):
    def __init__(self, message: str, code: grpc.StatusCode | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.code = code or _CODES.get(type(self), grpc.StatusCode.UNKNOWN)


class InvalidArgumentError(Error, ValueError):
    """The call is wrong, and would be so on any server."""


class NotFoundError(Error, LookupError):
    """There is no such kernel, model or tensor."""


class ResourceExhaustedError(Error):
    """The call can never fit this server."""


class UnavailableError(Error, ConnectionError):
    """The server is unreachable or busy. Trying again later can help."""


class DeadlineExceededError(Error, TimeoutError):
    """The timeout passed."""


class UnauthenticatedError(Error):
    """The token is missing or wrong."""


_CODES: dict[type[Error], grpc.StatusCode] = {
    InvalidArgumentError: grpc.StatusCode.INVALID_ARGUMENT,
    NotFoundError: grpc.StatusCode.NOT_FOUND,
    ResourceExhaustedError: grpc.StatusCode.RESOURCE_EXHAUSTED,
    UnavailableError: grpc.StatusCode.UNAVAILABLE,
    DeadlineExceededError: grpc.StatusCode.DEADLINE_EXCEEDED,
    UnauthenticatedError: grpc.StatusCode.UNAUTHENTICATED,
}


def from_status(code: grpc.StatusCode, message: str) -> Error:
    return next((kind for kind, its in _CODES.items() if its == code), Error)(message, code)


def from_number(number: int, message: str) -> Error:
    return from_status(next(code for code in grpc.StatusCode if code.value[0] == number), message)


def from_rpc(error: grpc.RpcError, address: str) -> Error:
    if error.code() == grpc.StatusCode.UNAVAILABLE:
        return UnavailableError(f"tensord at {address} is unavailable: {error.details()}")
    return from_status(error.code(), error.details() or error.code().name)
