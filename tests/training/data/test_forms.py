"""Training counts the same trips in every form of a file."""

import pytest

from ... import city
from ...helpers import command
from ...runtime.files import forms

TRIPS = forms.simulate(130, 2)


def counts(arguments):
    """What a dry run says, but for the lines that name the files and their columns."""
    result = command("training.train", *arguments, "--timezone", city.ZONE, "--dry-run")
    assert result.code == 0, result.err
    lines = result.out.replace("taken to be ", "").splitlines()  # Some forms carry their times.
    return [line for line in lines if str(arguments[0]) not in line]


@pytest.mark.parametrize(
    ("clean", "others", "rows"),
    [
        (forms.clean_log, forms.LOGS, forms.log_rows(TRIPS)),
        (forms.clean_trips, forms.TRIPS, forms.trip_rows(TRIPS)),
    ],
    ids=["logs", "trips"],
)
def test_a_dry_run_counts_the_same_in_every_form(tmp_path_factory, clean, others, rows):
    expected = counts(clean(tmp_path_factory.mktemp("clean"), rows))
    assert expected
    for name, save in others.items():
        assert counts(save(tmp_path_factory.mktemp("form"), rows)) == expected, name
