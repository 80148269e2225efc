"""The examples in the manual run."""

import re
import shlex
from pathlib import Path

import pytest

import flowvision as fv
from docs import make_nodes
from flowvision.io.models.model_set import read_model_set
from tests.scenes import blobs

PAGES = sorted((Path(__file__).parents[1] / "docs").glob("*.md"))


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


def file_name(text):
    """A block that starts with a comment such as `# plane.toml` is a file that its page's examples use."""
    return (named := re.match(r"# ([\w.-]+\.\w+)\n", text)) and named[1]


TOML = [text for page in PAGES for text in blocks(page, "toml") if not file_name(text)]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name
)
def test_examples_in_order(page, cli):
    """Only the tutorial makes the files that its commands name."""
    namespace = {"__name__": "__main__"}
    for language, text in re.findall(r"```(\w*)\n(.*?)```", page.read_text("utf-8"), re.DOTALL):
        if file_name(text):
            Path(file_name(text)).write_text(text, "utf-8")
        elif language == "python":
            exec(text, namespace)
        elif language == "sh" and page.name == "tutorial.md":
            for line in text.splitlines():
                cli(*shlex.split(line)[1:])
    assert namespace["fv"] is fv


def test_the_node_reference_is_current():
    is_current = make_nodes.PAGE.read_text("utf-8") == make_nodes.reference()
    assert is_current, "run python docs/make_nodes.py"
    assert not list(make_nodes.missing_exports()), "run python docs/make_nodes.py"


def anchors(page):
    titles = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", [*PAGES, PAGES[0].parents[1] / "README.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.DOTALL)
    for path, anchor in set(re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", prose)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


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
