import pytest

from .. import city


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    """The simulated city, under the names of the Porto files."""
    folder, later = tmp_path_factory.mktemp("data"), city.simulate(300, 1)
    for row, trip in enumerate(later):
        trip.start_time = city.FIRST_START + 10**7 + 30 * row
    city.write_rows(folder / "porto-train.csv", city.trip_rows(city.simulate(600)))
    city.write_rows(folder / "porto-test.csv", city.trip_rows(later))
    answers = [[t.trip_id, *t.points[-1], 15 * len(t.points[4:])] for t in later]
    city.write_rows(
        folder / "porto-answers.csv",
        [["TRIP_ID", "LONGITUDE", "LATITUDE", "REMAINING_S"], *answers],
    )
    for trip in later:
        trip.points = trip.points[:4]
    city.write_rows(folder / "porto-cases.csv", city.trip_rows(later))
    return folder
