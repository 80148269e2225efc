"""Editing a user's code is a miss; editing a comment is a hit."""

import importlib
import os
import subprocess
import sys
from pathlib import Path

import pytest

from flowvision.catalog import find_ops
from flowvision.engine.fingerprint import fingerprint

PLUGIN = """
import dataclasses, enum, functools, re, typing
import numba
import numpy as np
import flowvision as fv
import own_config, own_tools

GAIN, UNUSED = 2, 1
TABLE = {"weights": np.array([1, 2, 3]), "names": {"a", "b", "c"}, "pattern": re.compile("ab")}

@dataclasses.dataclass
class Settings:
    bias: int = 4
    def shifted(self):
        return self.bias + 10

SETTINGS = Settings()

@functools.cache
def cached():
    return 20

@numba.njit
def compiled(x):
    return x + 30

def helper(x, extra=40):
    return [x * GAIN + extra for _ in TABLE["weights"]] if x else helper(1)  # a remark

class Pair(typing.NamedTuple):
    first: int
    def more(self):
        return 110

class Mode(enum.Enum):
    ONE = 1
    def more(self):
        return 120

@functools.singledispatch
def spread(value): ...

@spread.register
def _(value: int):
    return 130

class Scaled:
    def __init__(self, function, factor):
        functools.update_wrapper(self, function)
        self.factor = factor

PAIR, MODE, SCALED = Pair(1), Mode.ONE, Scaled(cached, 140)
SETTINGS.extra, helper.extra = 150, 160
LOW, HIGH, FLAG = False, True, True

def make(offset):
    return lambda: offset

closure, bound = make(50), functools.partial(max, 60)

@fv.node(halo=1)
def mine(image: fv.Image) -> fv.Image:
    from own_lazy import late
    near = helper(image), SETTINGS.shifted(), cached(), compiled(1)
    odd = PAIR.more(), MODE.more(), spread(1), SCALED, helper(own_config), LOW + HIGH + FLAG
    return near, odd, closure(), bound(0), own_tools.tool(), late()
"""
FILES = {
    "plugin.py": PLUGIN,
    "own_tools.py": "def tool():\n    return 70\nSPARE = 1\n",
    "own_config.py": "LEVEL = 170",
    "own_lazy.py": "def late():\n    return 80\n",
}


@pytest.fixture
def edited(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def digest_after(old="", new=""):
        assert any(old in text for text in FILES.values())
        for name, text in FILES.items():
            Path(name).write_text(text.replace(old, new))
            sys.modules.pop(name.removesuffix(".py"), None)
        importlib.invalidate_caches()
        return fingerprint(find_ops(["plugin.py"])["mine"])

    return digest_after


@pytest.mark.parametrize(
    ("old", "new"),
    [
        *((str(number), str(number + 1)) for number in [*range(10, 90, 10), *range(110, 180, 10)]),
        ("False, True, True", "False, True, False"),
        ("= 2, 1", "= 3, 1"),
        ("[1, 2, 3]", "[1, 2, 4]"),
        ('"ab"', '"ac"'),
        ("Settings()", "Settings(5)"),
        ("x * GAIN", "x / GAIN"),
        ("halo=1", "halo=2"),
    ],
)
def test_what_a_node_uses_counts(edited, old, new):
    assert edited() != edited(old, new)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("a remark", "another"),
        ("import numba", "# more\n\n\nimport numba"),
        ("    return 70", "    # why\n    return 70"),
        ("= 2, 1", "= 2, 9"),
        ("SPARE = 1", "SPARE = 2"),
    ],
)
def test_comments_and_unused_code_do_not(edited, old, new):
    assert edited() == edited(old, new)


def test_it_is_the_same_in_another_process(edited):
    expected = edited()
    script = "from flowvision import catalog; from flowvision.engine.fingerprint import fingerprint as f; "
    script += "print(f(catalog.find_ops(['plugin.py'])['mine']))"
    printed = subprocess.check_output(
        [sys.executable, "-c", script], env=os.environ | {"PYTHONHASHSEED": "5"}, text=True
    )
    assert printed.strip() == expected
