"""The examples in the manual run."""

import re
from pathlib import Path

import pytest

import flowvision as fv
from flowvision.io.models.model_set import read_model_set
from tests.scenes import blobs

PAGES = sorted((Path(__file__).parents[1] / "docs").glob("*.md"))


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


TOML = [text for page in PAGES for text in blocks(page, "toml")]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name
)
def test_python_examples(page):
    namespace = {"__name__": "__main__"}
    exec("\n".join(blocks(page, "python")), namespace)
    assert namespace["fv"] is fv


@pytest.mark.parametrize("text", [text for text in TOML if "[nodes" in text])
def test_graph_file_examples(text):
    Path("example.toml").write_text(text)
    assert all(
        table.sizes["row"]
        for table in fv.load("example.toml").run(images=blobs((200, 200), sigma=6)).values()
    )


@pytest.mark.parametrize("text", [text for text in TOML if "[nodes" not in text])
def test_model_set_examples(text):
    Path("example.toml").write_text(text)
    models, problems = read_model_set("example.toml")
    assert models
    assert not problems
