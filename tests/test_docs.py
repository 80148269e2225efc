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


def file_name(text):
    """A block that starts with a comment such as `# plane.toml` is a file that its page's examples use."""
    return (named := re.match(r"# ([\w.-]+\.\w+)\n", text)) and named[1]


def save_named_files(page):
    for text in filter(file_name, blocks(page, "toml") + blocks(page, "python")):
        Path(file_name(text)).write_text(text, "utf-8")


TOML = [text for page in PAGES for text in blocks(page, "toml") if not file_name(text)]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name
)
def test_python_examples(page):
    save_named_files(page)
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
