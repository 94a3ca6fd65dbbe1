import pytest

from benchmarks.report import Row, Target, both, number, table


@pytest.mark.parametrize(
    ("bound", "ours", "result"),
    [
        ("at most", 50, "0.50 × met"),
        ("at most", 50.1, "0.50 × **missed**"),
        ("at least", 50, "0.50 × met"),
        ("at least", 49, "0.49 × **missed**"),
        ("under", 49, "0.49 × met"),
        ("under", 50, "0.50 × **missed**"),
    ],
)
def test_the_verdict_is_on_the_unrounded_ratio_of_the_medians(bound, ours, result):
    figures = {"peer": [1, 100, 9000], "daphne": [700, ours, 2]}
    assert Row("work", "ms", figures, Target(bound, both(0.5), "peer")).result("daphne") == result


def test_a_target_against_our_own_baseline_ignores_the_peer():
    figures, baseline = {"peer": [100], "daphne": [3], "tuned": [3]}, {"peer": [100], "daphne": [1], "tuned": [2]}
    row = Row("work", "ms", figures, Target("at most", both(1.5), "baseline"), baseline)
    assert (row.result("daphne"), row.result("tuned")) == ("3.00 × **missed**", "1.50 × met")
    assert row.cell("tuned") == "3.00 against 2.00"


def test_an_absolute_target_needs_no_peer():
    row = Row("work", "%", {"daphne": [0], "tuned": [2]}, Target("under", both(2), "nothing"))
    assert (row.result("daphne"), row.result("tuned")) == ("met", "**missed**")


def test_what_was_not_measured_is_never_met():
    row = Row("work", "ms", {"daphne": [1]}, Target("at most", both(2), "peer"))
    assert (row.result("daphne"), row.cell("tuned"), row.result("tuned")) == ("not judged", "not measured", "")


@pytest.mark.parametrize(("value", "text"), [(0, "0"), (0.04567, "0.0457"), (12.34, "12.3"), (1870.4, "1,870")])
def test_numbers_keep_three_digits(value, text):
    assert number(value) == text


def test_the_table_shows_spread_and_judges_only_the_sides_with_a_target():
    figures = {"peer": [400, 500, 580], "daphne": [250], "tuned": [600]}
    row = Row("MCP", "sends a second", figures, Target("at least", {"tuned": 1}, "peer"))
    assert table([row], ["peer", "daphne", "tuned"]).splitlines() == [
        "| Work | peer | daphne | tuned | Target | Result |",
        "|---|---|---|---|---|---|",
        "| MCP, sends a second | 500 (400–580) | 250 | 600 | tuned: at least 1 × peer "
        "| daphne 0.50 ×; tuned 1.20 × met |",
    ]


@pytest.mark.parametrize(
    ("unit", "ours", "verdict"),
    [
        ("ms", 109, "1.09 × before"),
        ("ms", 111, "1.11 × before **behind**"),
        ("sends a second", 111, "1.11 × before"),
        ("sends a second", 89, "0.89 × before **behind**"),
    ],
)
def test_a_figure_that_trails_the_earlier_version_by_a_tenth_is_marked(unit, ours, verdict):
    assert table([Row("work", unit, {"before": [100], "daphne": [ours]})], ["before", "daphne"]).endswith(
        f" {verdict} |"
    )
