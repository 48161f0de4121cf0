import numpy as np
import pandas as pd
import pytest

from cymeans.study.cleaning import clean
from cymeans.study.options import Options
from cymeans.study.reading import load_table

N = 400


@pytest.fixture
def frame():
    return pd.DataFrame(np.random.default_rng(0).normal(10, 2, (N, 4)), columns=list("abcd"))


def cleaned(frame, **options):
    """The columns used, the rows left out, and the decisions."""
    cleaning = clean(load_table(frame), Options(**options))
    used, _ = cleaning.recipe.apply(cleaning.numbers)
    names = "".join(feature.name for feature in cleaning.recipe.features)
    return names, np.flatnonzero(~used).tolist(), cleaning.decisions


def test_absurd_readings_are_set_aside_with_their_lines(frame):
    frame.loc[[5, 9, 70], "b"] = [1048.0, -4000.0, 52_000.0]
    _, left_out, (decision, _) = cleaned(frame)
    assert left_out == [5, 9, 70]
    assert (decision.column, decision.lines.tolist()) == ("b", [6, 10, 71])
    assert decision.override == "--limit b=:"


def test_a_limit_replaces_the_search_for_absurd_readings(frame):
    frame.loc[[5, 9], "b"] = [1048.0, -1.0]
    assert cleaned(frame, limits={"b": (0, np.inf)})[1] == [9]


@pytest.mark.parametrize("wet_days", [3, 12, 150])
def test_heavy_rain_is_not_absurd(frame, wet_days):
    rain = np.random.default_rng(1).gamma(0.6, 8, wet_days)
    frame["b"] = np.pad([*rain, 4 * rain.max()], (0, N - wet_days - 1))
    assert cleaned(frame)[:2] == ("abcd", [])


def test_a_distant_group_is_not_absurd(frame):
    frame.loc[:19, "b"] += 5000
    assert cleaned(frame)[1] == []


def test_a_gappy_column_goes_rather_than_its_rows_unless_asked_for(frame):
    frame.loc[:159, "c"] = np.nan
    frame.loc[300, "a"] = np.nan
    assert cleaned(frame)[:2] == ("abd", [300])
    assert cleaned(frame, include=("c",))[:2] == ("abcd", [*range(160), 300])


def test_scattered_gaps_never_cost_most_rows(frame):
    for index, name in enumerate("abcd"):
        frame.loc[index * 80 : index * 80 + 79, name] = np.nan
    names, left_out, _ = cleaned(frame)
    assert (len(names), len(left_out)) == (2, 160)


def test_a_column_that_is_constant_in_the_rows_used_is_left_out(frame):
    frame["c"] = np.repeat([1.5, 2.5, 4.5, 4.5], 100)
    assert cleaned(frame, limits={"c": (3, 9)})[:2] == ("abd", list(range(200)))


def test_columns_come_in_the_order_asked_for_and_then_those_included(frame):
    assert cleaned(frame, columns=("d", "b", "c"), include=("a",), ignore=("c",))[0] == "dba"


def test_an_ambiguous_column_stops_the_study_rather_than_be_lost(frame):
    frame["c"] = [f"{value:,.0f}" for value in frame.c * 1000]
    with pytest.raises(ValueError, match=r"column 'c', '\d+,\d+' on line 1 .* decimal option"):
        cleaned(frame)
    assert cleaned(frame, ignore=("c",))[0] == cleaned(frame, columns=tuple("abd"))[0] == "abd"


def test_flags_are_used_only_if_there_is_nothing_else(frame):
    flags = frame[["a", "b"]] > 10
    assert cleaned(flags)[0] == "ab"
    assert cleaned(frame.assign(**flags))[0] == "cd"


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        ({"id": [4, 5, 9], "name": list("xyz")}, {}, r"No column .*id: an identifier; name: text"),
        ({"a": [1.5, 2.5]}, {}, "has 2 rows"),
        ({"a": [1.5, 2.5, 7], "b": list("xyz")}, {"columns": ("b",)}, "'b' does not hold numbers"),
        ({"a": [1.5, 2.5, 7]}, {"limits": {"a": (0, 2)}}, "1 of the 3 lie within the limits"),
    ],
)
def test_a_table_that_cannot_be_studied_says_why(table, options, message):
    with pytest.raises(ValueError, match=message):
        cleaned(pd.DataFrame(table), **options)
