import contextlib

import pytest
from tritonclient.utils import InferenceServerException

from tests.inference.support import Door, save


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "models").mkdir()
    return tmp_path / "models"


@pytest.fixture
def serve(start_server, folder):
    """`serve({path: content}, *flags)` gives a server with both doors open."""

    def start(files, *flags):
        for path, content in files.items():
            save(folder, path, content)
        return start_server(f"--models={folder}", "--http_listen=127.0.0.1:0", *flags)

    return start


@pytest.fixture(params=["grpc", "http"])
def kind(request):
    return request.param


@pytest.fixture
def door(serve, kind):
    """As `serve`, but gives a Door, with its `server`."""

    def start(files, *flags):
        server = serve(files, *flags)
        opened = Door(kind, server)
        opened.server = server
        return opened

    return start


@pytest.fixture
def refused():
    """`with refused(door, "NOT_FOUND", pattern):`"""

    @contextlib.contextmanager
    def expect(door, code, pattern):
        with pytest.raises(InferenceServerException, match=pattern) as caught:
            yield
        assert caught.value.status() == door.status(code)

    return expect
