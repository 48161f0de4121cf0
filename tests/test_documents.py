"""The examples in the docstrings, the documents and examples/ run and print what they show."""

import doctest
import importlib
import pkgutil
import runpy
from pathlib import Path

import pytest

import cymeans

ROOT = Path(__file__).parents[1]


def test_docstring_examples():
    names = [module.name for module in pkgutil.iter_modules(cymeans.__path__, "cymeans.")]
    results = [doctest.testmod(importlib.import_module(name)) for name in ["cymeans", *names]]
    assert sum(result.attempted for result in results) > 0
    assert sum(result.failed for result in results) == 0


@pytest.mark.parametrize("page", ["README.md", "docs/guide.md", "docs/choosing-k.md"])
def test_page_examples(page):
    text = (ROOT / page).read_text(encoding="utf-8").replace("```", "")
    examples = doctest.DocTestParser().get_doctest(text, {}, page, page, 0)
    result = doctest.DocTestRunner().run(examples)
    assert result.attempted > 0
    assert result.failed == 0


def test_the_weather_example_reaches_the_best_known_inertia(capsys):
    runpy.run_path(str(ROOT / "examples" / "weather.py"))
    printed = capsys.readouterr().out
    assert "inertia 2063.33" in printed
    assert cymeans.build_info().instruction_set in printed
