"""The examples in the manual run."""

import re
from pathlib import Path

import pytest

import flowvision as fv
from tests.scenes import blobs

PAGES = sorted((Path(__file__).parents[1] / "docs").glob("*.md"))


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name
)
def test_python_examples(page):
    namespace = {"__name__": "__main__"}
    exec("\n".join(blocks(page, "python")), namespace)
    assert namespace["fv"] is fv


@pytest.mark.parametrize("text", [text for page in PAGES for text in blocks(page, "toml")])
def test_graph_file_examples(text):
    Path("example.toml").write_text(text)
    assert all(
        table.sizes["row"]
        for table in fv.load("example.toml").run(images=blobs((200, 200), sigma=6)).values()
    )
