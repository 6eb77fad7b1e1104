import os
import threading
from pathlib import Path

import numpy as np
import pytest
from tritonclient.utils import InferenceServerException

from tests.inference.support import plus

X = np.arange(1 << 20, dtype="f4").reshape(4, -1)


@pytest.fixture
def region():
    """X after 64 bytes, and then as much room."""
    path = Path(f"/dev/shm/tensord-test-{os.getpid()}")
    path.write_bytes(bytes(64) + X.tobytes() + bytes(X.nbytes))
    yield path
    path.unlink()


def register(client, region, name="r"):
    client.register_system_shared_memory(name, f"/{region.name}", 2 * X.nbytes, offset=64)


def infer(client, room=X.nbytes, offset=0):
    x = client.api.InferInput("x", X.shape, "FP32").set_shared_memory("r", X.nbytes, offset)
    y = client.output("y")
    y.set_shared_memory("r", room, X.nbytes)
    return client.infer("m", [x], outputs=[y])


def test_it_is_off_by_default(door, region, refused):
    client = door({"m.onnx": plus(1)})
    with refused(client, "FAILED_PRECONDITION", "--allow_shared_memory"):
        register(client, region)
    with refused(client, "FAILED_PRECONDITION", "--allow_shared_memory"):
        infer(client)


def test_inputs_and_outputs(door, region, refused):
    client = door({"m.onnx": plus(1)}, "--allow_shared_memory")
    client.unregister_cuda_shared_memory()
    register(client, region)
    status = client.ask("get_system_shared_memory_status")
    (entry,) = status["regions"].values() if client.kind == "grpc" else status
    assert (entry["name"], int(entry["offset"])) == ("r", 64)
    infer(client)
    assert region.read_bytes()[64 + X.nbytes :] == (X + 1).tobytes()

    with refused(client, "INVALID_ARGUMENT", 'output "y": it takes 4194304 bytes'):
        infer(client, room=8)
    with refused(client, "INVALID_ARGUMENT", 'input "x": .* pass the end'):
        infer(client, offset=X.nbytes + 1)
    with refused(client, "ALREADY_EXISTS", "registered already"):
        register(client, region)
    with refused(client, "INVALID_ARGUMENT", "pass the end of key"):
        client.register_system_shared_memory("s", region.name, 2**64 - 1, offset=2)
    with refused(client, "INVALID_ARGUMENT", "a slash only at its start"):
        client.register_system_shared_memory("s", f"/../shm/{region.name}", 1)
    client.unregister_system_shared_memory()
    with refused(client, "NOT_FOUND", 'no shared memory region "r"'):
        infer(client)


def test_a_region_that_shrinks_fails_only_its_own_calls(door, region, refused):
    client = door({"m.onnx": plus(1)}, "--allow_shared_memory")
    register(client, region)
    size, stop, errors = region.stat().st_size, threading.Event(), []

    def resize():
        while not stop.is_set():
            os.truncate(region, 0)
            os.truncate(region, size)

    thread = threading.Thread(target=resize)
    thread.start()
    for _ in range(100):
        try:
            infer(client)
        except InferenceServerException as error:
            errors.append(error.message())
    stop.set()
    thread.join()
    assert all("has shrunk" in error for error in errors)
    os.truncate(region, 100)
    with refused(client, "INVALID_ARGUMENT", "has shrunk"):
        infer(client)
    assert (client.run("m", {"x": X}) == X + 1).all()
