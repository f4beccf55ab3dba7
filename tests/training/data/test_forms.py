"""Training and evaluation find the same trips in every form of a file."""

import json

import pytest

from ... import city
from ...helpers import TINY_MODEL, command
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


def test_evaluation_takes_the_reading_options_and_known_destinations(tmp_path):
    rows = [
        [trip.start_time, [point[::-1] for point in trip.points], *trip.points[-1]]
        for trip in TRIPS[:20]
    ]
    header = "start,polyline,destination_longitude,destination_latitude"
    file = city.write_rows(tmp_path / "trips.csv", rows)

    def evaluate(*options):
        return command(
            "training.evaluate", TINY_MODEL, file, "--json", "--header", header, *options
        )

    evaluate().assert_refused("try --latitude-first")
    blind = json.loads(evaluate("--latitude-first").out)
    told = json.loads(evaluate("--latitude-first", "--known-destinations").out)
    assert told["mean_km"] < 0.001 < 0.1 < blind["mean_km"]
