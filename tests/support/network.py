"""Loopback stand-ins for what networks do."""

import contextlib
import ctypes
import math
import socket
import struct
import threading
import time

SO_ATTACH_FILTER = 26


def _copy(source, sink, cut, allowance=math.inf):
    with contextlib.suppress(OSError):
        while data := source.recv(1 << 16):
            allowance -= len(data)
            if allowance >= 0 and not cut.is_set():
                sink.sendall(data)
        if not cut.is_set():
            sink.shutdown(socket.SHUT_WR)


class Relay:
    """Forwards connections to `target`, a HOST:PORT that may be changed.

    What a connection sends there beyond `allowance` bytes never arrives.
    """

    def __init__(self, target, allowance=math.inf):
        self.target = target
        self._allowance = allowance
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        self._sockets = []
        self._cut = threading.Event()
        self.connections = 0
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                near, _ = self._listener.accept()
                host, _, port = self.target.rpartition(":")
                far = socket.create_connection((host, int(port)))
                self._sockets += [near, far]
                self.connections += 1
                for way in [(near, far, self._cut, self._allowance), (far, near, self._cut)]:
                    threading.Thread(target=_copy, args=way, daemon=True).start()

    def vanish(self):
        """Open connections drop every packet from now on, as if a cable had been pulled.

        What is on its way is acknowledged first. TCP would send it again for as long as the
        machine's tcp_retries2 says, and probe for nothing meanwhile.
        """
        cut, self._cut = self._cut, threading.Event()
        cut.set()
        time.sleep(0.5)
        drop_all = ctypes.create_string_buffer(struct.pack("HBBI", 0x06, 0, 0, 0))
        program = struct.pack("HP", 1, ctypes.addressof(drop_all))
        for each in self._sockets:
            each.setsockopt(socket.SOL_SOCKET, SO_ATTACH_FILTER, program)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        for each in [self._listener, *self._sockets]:
            with contextlib.suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
            each.close()
