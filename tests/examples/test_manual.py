"""Runs the `sh`, `python` and `js` blocks of the README and the manual, each page in one folder.

Commands that set a machine up are in `console` blocks. The npm package's tests run docs/node.md.
"""

import importlib.resources
import os
import re
import shutil
import sys

import pytest

from tests.onnx_models import published
from tests.support import programs

PAGES = sorted([programs.ROOT / "README.md", *(programs.ROOT / "docs").glob("*.md")])


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def pages_with(language):
    pages = [
        page
        for page in PAGES
        if blocks(page, language) and page.name not in ("node.md", "recipes.md")
    ]
    return pytest.mark.parametrize("page", pages, ids=[page.name for page in pages])


@pytest.fixture
def run(start_server, tmp_path):
    """Runs a program's text with a server whose models are in the folder `models`."""
    (tmp_path / "models").mkdir()
    server = start_server(f"--models={tmp_path / 'models'}", "--http_listen=127.0.0.1:0")
    address = server.address
    path = [programs.BIN_DIR, os.path.dirname(programs.find_tool("grpcurl")), os.environ["PATH"]]
    environment = {
        "TENSORD_ADDRESS": address,
        "PATH": os.pathsep.join(map(str, path)),
        "PYTHONPATH": programs.ROOT / "client/python",
    }

    def run(*command, text, cwd=tmp_path):
        text = text.replace("localhost:50051", address).replace(
            "localhost:8000", server.http_address
        )
        result = programs.run(*command, text, env=environment, cwd=cwd)
        assert result.returncode == 0, f"{text}\n{result.stderr}"
        return result.stdout

    return run


@pages_with("sh")
def test_shell(run, page):
    for block in blocks(page, "sh"):
        printed = run("/bin/bash", "-euo", "pipefail", "-c", text=block)
        if "Minimum" in block:
            assert "".join(printed.split()).count("[1,2,2]") >= block.count("Minimum")


@pages_with("python")
def test_python(run, page):
    check_prints(run, page)


@pytest.mark.published
def test_recipes(run, tmp_path):
    published.link_into(tmp_path / "models", "resnet18")
    shutil.copy(
        importlib.resources.files("sklearn.datasets.images") / "china.jpg", tmp_path / "pagoda.jpg"
    )
    check_prints(run, programs.ROOT / "docs/recipes.md")


def check_prints(run, page):
    """A comment after a print is what it prints."""
    program = "".join(blocks(page, "python"))
    promised = re.findall(r"print\(.*  # (.*)", program)
    assert run(sys.executable, "-c", text=program).splitlines() == promised


@pages_with("js")
def test_javascript(run, page):
    for block in blocks(page, "js"):
        node = [programs.find_tool("node"), "--input-type=module", "-e"]
        assert "[1, 2, 2]" in run(*node, text=block, cwd=programs.ROOT / "client/node")


@pytest.mark.parametrize("page", PAGES, ids=[page.name for page in PAGES])
def test_links(page):
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!\w+://)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
