"""A session's stream: numbers and batches commands, and hands each reply to whoever waits."""

import queue
import threading
from collections.abc import Callable, Iterator
from typing import Any

import grpc

from tensord import errors, wire
from tensord.channel import Use, check_usable, is_usable
from tensord.codec import Collector
from tensord.v1 import compute_pb2 as pb

# With more than this waiting for the network, the caller blocks.
_MAX_UNSENT_BYTES = 8 << 20


class _Waiter:
    """Lighter than a Future. It is answered once, with a result or an error."""

    def __init__(self) -> None:
        self.collector = Collector()
        self.answer: queue.SimpleQueue[Any] = queue.SimpleQueue()


class Stream:
    """Thread-safe. `start` makes the gRPC call from an iterator of serialized requests."""

    def __init__(
        self, start: Callable[[Iterator[bytes]], Any], address: str, batch_bytes: int
    ) -> None:
        self.batch_bytes = batch_bytes
        self._outbox: queue.SimpleQueue[tuple[bytes, _Waiter | None] | None] = queue.SimpleQueue()
        self._changed = threading.Condition()  # Guards the next five.
        self._unsent_bytes = 0
        self._unanswered: dict[int, _Waiter] = {}  # By id(), from the moment of asking.
        self._numbered: dict[int, _Waiter] = {}
        self._unreported: errors.Error | None = None
        self._ended: errors.Error | None = None
        with Use():
            self._call = start(self._batches())
            self._use = Use()
        self._reader = threading.Thread(target=self._read, args=[address], daemon=True)
        self._reader.start()

    def tell(self, command: wire.Parts) -> None:
        """Queues a copy of a command that is silent unless it fails."""
        self._enqueue(command, None)

    def ask(self, command: wire.Parts, timeout: float | None) -> Any:
        """Waits for the array of a Read, and otherwise for the Reply."""
        waiter = _Waiter()
        self._enqueue(command, waiter)
        try:
            answer = waiter.answer.get(timeout=timeout and max(timeout, 0))
        except queue.Empty:
            message = f"the server did not answer within {timeout} s"
            raise errors.DeadlineExceededError(message) from None
        if isinstance(answer, errors.Error):
            raise answer
        return answer

    def release(self, id_: int) -> None:
        """Takes no lock, so the garbage collector may call it at any point."""
        ids = wire.integer(pb.Command.Release.IDS_FIELD_NUMBER, id_)
        command = wire.field(pb.Command.RELEASE_FIELD_NUMBER, ids)
        self._outbox.put((wire.field(pb.SessionRequest.COMMANDS_FIELD_NUMBER, command), _UNCOUNTED))

    def take_failure(self) -> errors.Error | None:
        """The first error, since the last call of this, of a command that nobody waited for."""
        with self._changed:
            error, self._unreported = self._unreported, None
        return error

    def close(self) -> None:
        if not is_usable():
            return  # The stream is the parent process's.
        self._end(errors.Error("the session is closed", grpc.StatusCode.FAILED_PRECONDITION))

    def _enqueue(self, command: wire.Parts, waiter: _Waiter | None) -> None:
        check_usable()
        request = b"".join(wire.nested(pb.SessionRequest.COMMANDS_FIELD_NUMBER, command))
        with self._changed:
            self._changed.wait_for(lambda: self._ended or self._unsent_bytes < _MAX_UNSENT_BYTES)
            if self._ended:
                raise errors.from_status(self._ended.code, self._ended.message)
            self._unsent_bytes += len(request)
            if waiter:
                self._unanswered[id(waiter)] = waiter
            self._outbox.put((request, waiter))

    def _batches(self) -> Iterator[bytes]:
        """Runs on a thread of gRPC's. Serialized requests that are joined make one request."""
        number = 0
        batch: list[bytes] = []
        size = 0
        while item := self._outbox.get():
            request, waiter = item
            if batch and size + len(request) > self.batch_bytes:
                yield b"".join(batch)
                batch, size = [], 0
            batch.append(request)
            size += len(request)
            if waiter is not _UNCOUNTED:
                with self._changed:
                    self._unsent_bytes -= len(request)
                    if waiter:
                        self._numbered[number] = waiter
                    self._changed.notify_all()
            number += 1
            if self._outbox.empty():
                yield b"".join(batch)
                batch, size = [], 0

    def _read(self, address: str) -> None:
        error = errors.Error("the server ended the session")
        try:
            for response in self._call:
                for number, reply in wire.fields(memoryview(response)):
                    if number == pb.SessionResponse.REPLIES_FIELD_NUMBER:
                        self._receive(reply)
        except grpc.RpcError as failure:
            error = errors.from_rpc(failure, address)
        except MemoryError as failure:
            error = errors.ResourceExhaustedError(f"a tensor does not fit this process: {failure}")
        finally:
            self._end(error)

    def _receive(self, encoded: memoryview) -> None:
        found = dict(wire.fields(encoded))
        number = found.get(pb.Reply.COMMAND_FIELD_NUMBER, 0)
        waiter = self._numbered.get(number)
        result: Any
        if waiter and pb.Reply.CHUNK_FIELD_NUMBER in found:
            waiter.collector.add(found[pb.Reply.CHUNK_FIELD_NUMBER])
            if not waiter.collector.is_whole:
                return
            result = waiter.collector.finish()[0][1]
        else:
            result = pb.Reply.FromString(bytes(encoded))
            if result.HasField("error"):
                result = errors.from_number(result.error.code, result.error.message)
        failed = isinstance(result, errors.Error)
        with self._changed:
            if waiter is None:
                self._unreported = self._unreported or (result if failed else None)
            elif self._unanswered.pop(id(self._numbered.pop(number)), None):  # Unless it has ended.
                if failed:
                    self._unreported = None  # Most likely the cause of this one.
                waiter.answer.put(result)

    def _end(self, error: errors.Error) -> None:
        with self._changed:
            self._ended = self._ended or error
            while self._unanswered:
                self._unanswered.popitem()[1].answer.put(self._ended)
            self._changed.notify_all()
        self._outbox.put(None)
        self._call.cancel()
        self._use.end()


# Marks a command that bypassed the count of unsent bytes.
_UNCOUNTED = _Waiter()
