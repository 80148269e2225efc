"""A new process loads only what it uses."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import flowvision as fv
from flowvision.catalog import find_ops


def printed_by(script):
    environment = os.environ | {"PYTHONPATH": str(Path(fv.__file__).parents[1])}
    command = [sys.executable, "-c", f"import sys, flowvision as fv\n{script}"]
    return subprocess.run(command, env=environment, check=True, capture_output=True, text=True).stdout.split()


def test_a_cached_kernel_runs_without_the_compiler():
    assert fv.Camera(2, 2, 1, 1).project([1, 0, 1])[0] == 3
    script = "print(fv.Camera(2, 2, 1, 1).project([1, 0, 1])[0], 'numba.np.linalg' in sys.modules)"
    assert printed_by(script) == ["3.0", "False"]


def test_an_op_is_imported_when_it_is_asked_for():
    script = """from flowvision.catalog import find_ops
print(find_ops()["otsu"].op, "flowvision.vision.curves.edges" in sys.modules)"""
    assert printed_by(script) == ["otsu", "False"]


def test_every_op_goes_by_its_public_name_and_cannot_be_replaced():
    assert all(op == node.op for op, node in find_ops().items())

    @fv.node
    def otsu(image: fv.Image) -> float:
        return 0.0

    with pytest.raises(fv.GraphError, match="two nodes are called 'otsu'"):
        find_ops([otsu])
