"""The tests take the singa_like that Python finds, such as a wheel, or else the release build."""

import importlib.util
import os
import sys
from pathlib import Path

import pytest

if importlib.util.find_spec("singa_like") is None:
    built = str(Path(__file__).resolve().parents[2] / "build/release/python")
    sys.path.insert(0, built)
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [built, os.getenv("PYTHONPATH")]))


@pytest.fixture
def seeded():
    """The same starting weights, in whatever order the tests run."""
    importlib.import_module("singa_like").manual_seed(0)
