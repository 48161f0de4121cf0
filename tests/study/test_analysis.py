import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cymeans

ROOT = Path(__file__).parents[2]
SEATTLE = ROOT / "examples" / "seattle-weather.csv"


@pytest.fixture(scope="module")
def seattle():
    return cymeans.analyze(SEATTLE)


@pytest.fixture
def shoppers():
    """Three kinds of customer, of 150, 100 and 50 rows."""
    random = np.random.default_rng(0)
    kind = random.permutation(np.repeat([0, 1, 2], [150, 100, 50]))
    return pd.DataFrame(
        {
            "customer_id": np.arange(300) + 1001,
            "age": random.normal(np.take([25, 60, 42], kind), 3).round(),
            "spend": random.normal(np.take([200, 300, 900], kind), 30),
            "visits": random.normal(np.take([20, 8, 14], kind), 1.5),
            "plan": np.take(["free", "basic", "gold"], kind),
        }
    ).set_axis(np.arange(300)[::-1] * 2)


def cautions(study):
    return "\n".join(str(each) for each in study.decisions if each.kind == "caution")


def test_seattle_has_four_kinds_of_day(seattle):
    assert (seattle.k, seattle.has_structure) == (4, True)
    assert seattle.columns == ["precipitation", "temp_max", "temp_min", "wind"]
    np.testing.assert_allclose(np.bincount(seattle.labels), [620, 449, 294, 98], atol=8)
    assert seattle.score.silhouette == pytest.approx(0.389, abs=0.002)
    assert seattle.clusters[3].description.startswith("very high precipitation")
    assert "temp_max and temp_min (r = 0.88)" in cautions(seattle)


def test_the_profile_is_in_the_units_of_the_table(seattle):
    expected = pd.read_csv(SEATTLE)[seattle.columns].groupby(seattle.labels).mean()
    np.testing.assert_allclose(seattle.profile[seattle.columns], expected)
    assert seattle.profile["size"].tolist() == np.bincount(seattle.labels).tolist()


def test_typical_rows_are_on_the_lines_given(seattle):
    lines = SEATTLE.read_text().splitlines()
    for (label, line), row in seattle.typical_rows.iterrows():
        assert lines[line - 1].startswith(row["date"])
        assert seattle.labels[line - 2] == label


def test_clusters_are_numbered_by_size_and_marked_by_text_columns(shoppers):
    study = cymeans.analyze(shoppers)
    assert study.labels.tolist() == shoppers.plan.map({"free": 0, "basic": 1, "gold": 2}).tolist()
    assert study.clusters[2].marks == ("plan is gold in 100% (17% overall)",)
    assert study.verdict.startswith("3 well-separated clusters.")


def test_a_given_k_is_used_and_compared_with_the_best(shoppers):
    study = cymeans.analyze(shoppers, 5, max_k=3)
    assert (study.k, list(study.scores.index)) == (5, [2, 3, 5])
    assert "the scores favour 3" in study.verdict


def test_noise_is_said_to_have_no_clusters():
    study = cymeans.analyze(np.random.default_rng(0).uniform(size=(400, 2)), max_k=5)
    assert not study.has_structure
    assert study.verdict.startswith("No natural clusters.")


def test_long_tails_are_not_taken_for_clusters_nor_a_small_far_group_for_a_tail():
    X = np.random.default_rng(0).normal(size=(400, 2))
    skewed = cymeans.analyze(np.exp(X), max_k=4)
    assert not skewed.has_structure
    assert skewed.verdict.startswith("No ")
    X[:12] += 30
    assert cymeans.analyze(X + 10, max_k=4).has_structure


def test_a_column_in_two_bands_is_pointed_out(shoppers):
    shoppers["pressure"] = np.where(shoppers.age % 2, 990, 0) + shoppers.age % 9
    assert "pressure: no values between 8 and 990" in cautions(cymeans.analyze(shoppers, max_k=2))


@pytest.mark.parametrize("options", [{}, {"scale": False}, {"log": "spend"}])
def test_predict_repeats_the_cleaning_and_matches_columns_by_name(shoppers, options):
    shoppers.iloc[3, 1], shoppers.iloc[4, 2], shoppers.iloc[5, 3] = -999, np.nan, 8000
    shoppers.iloc[6] = None
    study = cymeans.analyze(shoppers, limits={"customer_id": (1002, None)}, max_k=3, **options)
    assert np.flatnonzero(study.labels < 0).tolist() == [0, 3, 4, 5, 6]
    assert study.predict(shoppers.iloc[:, ::-1]).tolist() == study.labels.tolist()
    alone = [study.predict(shoppers.iloc[[row]])[0] for row in range(6)]
    assert alone == study.labels[:6].tolist()


def test_predict_remembers_a_missing_code_that_one_row_cannot_show(shoppers):
    shoppers.iloc[:20, 1] = -200
    study = cymeans.analyze(shoppers, max_k=3)
    assert study.predict(shoppers.iloc[[0, 20]]).tolist() == [-1, study.labels[20]]


def test_predict_names_a_column_that_it_cannot_use(seattle):
    frame = pd.read_csv(SEATTLE)
    with pytest.raises(ValueError, match=r"lacks .*: wind"):
        seattle.predict(frame.drop(columns="wind"))
    with pytest.raises(ValueError, match="'wind' does not hold numbers"):
        seattle.predict(frame.assign(wind=frame.weather))


def test_a_study_predicts_after_pickling(seattle):
    assert pickle.loads(pickle.dumps(seattle)).predict(SEATTLE).tolist() == seattle.labels.tolist()


def test_rows_lost_to_gaps_are_compared_with_the_rest(shoppers):
    at_random = shoppers.assign(visits=shoppers.visits.mask(shoppers.customer_id % 6 == 0))
    assert "differ" not in cautions(cymeans.analyze(at_random, max_k=2))
    biased = shoppers.assign(visits=shoppers.visits.mask(shoppers.plan == "gold"))
    assert "differ from the rest: spend averages" in cautions(cymeans.analyze(biased, max_k=2))


def test_repeats_skew_and_an_unscaled_giant_are_pointed_out(shoppers):
    shoppers["spend"] = np.geomspace(1, 3, 300) ** 9 + 1e5 * np.geomspace(1e-30, 1, 300)
    found = cautions(cymeans.analyze(pd.concat([shoppers, shoppers[:30]]), max_k=2, scale=False))
    assert "30 exact repeats" in found
    assert "spend: skewed" in found
    assert "spend: unscaled" in found


def test_cells_that_hold_lists_or_bytes_are_carried_along(shoppers, tmp_path):
    study = cymeans.analyze(shoppers.assign(tags=[[1, 2]] * 300, blob=b"\xff"), max_k=2)
    study.to_csv(tmp_path / "out.csv")
    assert pd.read_csv(tmp_path / "out.csv").tags[0] == "[1, 2]"


def test_a_tiny_table_with_one_column_is_studied_with_care():
    study = cymeans.analyze(pd.DataFrame({"size": [1.0, 1.2, 1.1, 8.0, 8.3]}))
    assert study.labels.tolist() == [0, 0, 0, 1, 1]
    assert list(study.profile) == ["size_2", "size", "description"]
    assert "only 5 rows" in cautions(study)
    json.dumps(study.to_dict(), allow_nan=False)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"columns": ["age", "spent"]}, "no column 'spent'. Did you mean 'spend'"),
        ({"k": 1}, "k must be an integer >= 2"),
        ({"seed": 2**32}, "seed must be at most"),
        ({"k": 301, "max_k": 2}, "k=301 is too many"),
        ({"limits": {"age": (60, 20)}}, "limit on 'age'"),
        ({"log": "customer_id"}, "not clustered"),
    ],
)
def test_a_wrong_argument_is_named(shoppers, arguments, message):
    with pytest.raises(ValueError, match=message):
        cymeans.analyze(shoppers, **arguments)


def test_keep_codes_takes_a_frames_columns():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 2)), columns=["a", "b"])
    frame.iloc[0] = -999
    study = cymeans.analyze(frame, max_k=2, keep_codes=frame.columns)
    assert study.table.values.iloc[0].tolist() == [-999, -999]


def test_predict_needs_no_column_that_only_a_reading_option_names():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 3)), columns=["a", "b", "c"])
    study = cymeans.analyze(frame, max_k=2, ignore="c", na={"c": [-1]}, keep_codes="c")
    assert study.predict(frame[["a", "b"]]).tolist() == study.labels.tolist()
