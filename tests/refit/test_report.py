"""The table that every report prints."""

from hf_ext.refit.report import Figure, Report


class Speeds(Report):
    title = method = summary = "Speeds"
    notes = ()
    figures = (Figure("Size", 80, 20, ".0f"), Figure("Speed", 35, 105_000, ",.0f"), Figure("Absent", 1, None))


def test_a_change_is_a_percentage_or_if_it_is_large_a_factor():
    rows = [line.split() for line in str(Speeds()).splitlines()[-2:]]
    assert rows == [["Size", "80", "20", "-75.0%"], ["Speed", "35", "105,000", "3,000×"]]
