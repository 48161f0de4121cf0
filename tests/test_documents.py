"""The examples in the docstrings, the documents and examples/ run and print what they show."""

import doctest
import importlib
import inspect
import pkgutil
import re
import runpy
from pathlib import Path

import pytest
from matplotlib import pyplot

import cymeans

ROOT = Path(__file__).parents[1]
PAGES = {
    path.relative_to(ROOT).as_posix(): path.read_text(encoding="utf-8")
    for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
}


def test_docstring_examples():
    names = [module.name for module in pkgutil.iter_modules(cymeans.__path__, "cymeans.")]
    results = [doctest.testmod(importlib.import_module(name)) for name in ["cymeans", *names]]
    assert sum(result.attempted for result in results) > 0
    assert sum(result.failed for result in results) == 0


@pytest.mark.parametrize("page", [page for page in PAGES if ">>>" in PAGES[page]])
def test_page_examples(page, monkeypatch):
    monkeypatch.chdir(ROOT)
    pyplot.switch_backend("agg")
    text = PAGES[page].replace("```", "")
    examples = doctest.DocTestParser().get_doctest(text, {}, page, page, 0)
    result = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE).run(examples)
    pyplot.close("all")
    assert result.attempted > 0
    assert result.failed == 0


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for target, section in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", PAGES[page]):
        path = (ROOT / page).parent / target if target else ROOT / page
        assert path.exists()
        if section:
            titles = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
            assert section in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]


@pytest.mark.parametrize("name", cymeans.__all__)
def test_the_reference_has_each_name_with_its_parameters(name):
    value = getattr(cymeans, name)
    if inspect.isfunction(value) or hasattr(value, "fit"):
        name += f"({', '.join(inspect.signature(value).parameters)})"
    assert f"`{name}`" in PAGES["docs/api.md"]


def test_the_weather_example_reaches_the_best_known_inertia(capsys):
    runpy.run_path(str(ROOT / "examples" / "weather.py"))
    printed = capsys.readouterr().out
    assert "inertia 2063.33" in printed
    assert cymeans.build_info().instruction_set in printed
