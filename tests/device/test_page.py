"""The manual's page on GPUs."""

import re
from pathlib import Path

import smo

PAGE = Path(__file__).parents[2] / "docs" / "gpu.md"


def test_the_example_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "example"}
    exec(re.search(r"```python\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL)[1], names)
    assert smo.load("model.smo").score(names["X"], names["y"]) > 0.9
