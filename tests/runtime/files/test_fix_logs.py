"""Files with a row for each fix."""

import json
from itertools import groupby
from pathlib import Path

import duckdb
import pytest
from hypothesis import given
from hypothesis import strategies as st

from runtime import Trip
from runtime.core.trips import concatenate
from runtime.files import fixes
from runtime.files.options import ReadOptions
from runtime.files.reader import Reader

from ... import city
from ...helpers import predict

START = city.FIRST_START
HEADER = ["Vehicle ID", "Time", "Lat", "Lng", "Occupied"]


def log(**flags):
    """A cab's flags, one a minute. A space is a minute with no fix."""
    return [
        [cab, START + 60 * minute, 50 + minute / 1000, 10.0, flag]
        for cab, codes in flags.items()
        for minute, flag in enumerate(codes)
        if flag != " "
    ]


def finished(*paths, **options):
    """Each trip as its cab and the minutes of its fixes, and the counts of those left out."""
    reader = Reader(ReadOptions(**options), "UTC")
    trips = concatenate(list(reader.finished(paths)))
    minutes = ((trips.times - START) // 60).astype(int).tolist()
    spans = zip(trips.labels["taxi_id"], trips.starts, trips.ends, strict=True)
    return [(cab, minutes[first:stop]) for cab, first, stop in spans], dict(reader.left_out)


@given(
    st.dictionaries(st.sampled_from("abc"), st.text("01", min_size=1, max_size=12), min_size=1),
    st.randoms(),
)
def test_trips_are_the_hired_runs_in_any_order_and_across_files(tmp_path_factory, flags, random):
    expected = []
    for cab, codes in sorted(flags.items()):
        runs = [
            (code, [*minutes]) for code, minutes in groupby(range(len(codes)), codes.__getitem__)
        ]
        expected += [(cab, minutes) for code, minutes in runs[:-1] if code == "1"]
    rows = log(**flags)
    rows += random.choices(rows, k=3)
    random.shuffle(rows)
    folder = tmp_path_factory.mktemp("log")
    paths = [city.write_rows(folder / f"{part}.csv", [HEADER, *rows[part::2]]) for part in (0, 1)]
    trips, left_out = finished(*paths, keep_flickers=True)
    assert trips == expected
    assert sum(left_out.values()) == sum(codes.endswith("1") for codes in flags.values())


def test_a_long_gap_splits_a_trip(tmp_path):
    path = city.write_rows(tmp_path / "log.csv", [HEADER, *log(a="11" + " " * 10 + "1101")])
    assert finished(path) == (
        [("a", [12, 13])],
        {"ending in a gap": 1, "cut off by the log's end": 1},
    )
    assert finished(path, max_gap_s=660)[0] == [("a", [0, 1, 12, 13])]


def test_trip_ids_cut_a_log_with_no_flag(tmp_path):
    rows = [[*HEADER[:4], "trip"], *log(a="xxxyy", b="xxxx     zzz")]
    path = city.write_rows(tmp_path / "log.csv", rows)
    trips, left_out = finished(path)
    assert trips == [("a", [0, 1, 2]), ("a", [3, 4]), ("b", [0, 1, 2, 3])]
    assert left_out == {"cut off by the log's end": 1}
    assert [row["taxi_id"] + row["trip_id"] for row in predict(path).rows] == [
        "ax",
        "ay",
        "bx",
        "bz",
    ]


def test_unknown_codes_stop_the_read_until_they_are_named(tmp_path):
    path = city.write_rows(tmp_path / "log.csv", [HEADER, *log(a="022330")])
    predict(path).assert_refused("'Occupied'", "'2'", "--hired")
    predict(path, "--hired", "2").assert_refused("'3'")
    assert finished(path, hired=("2", "3"))[0] == [("a", [1, 2, 3, 4])]
    assert finished(path, hired=("2",), vacant=("0", "3"))[0] == [("a", [1, 2])]


def test_prediction_answers_the_trips_under_way_at_an_instant(tiny, tmp_path):
    path = city.write_rows(
        tmp_path / "log.csv", [HEADER, *log(busy="1100001111", idle="1111111110", silent="011")]
    )
    assert [
        (row["taxi_id"], row["status"]) for row in predict(path, "--stale-after-s", 300).rows
    ] == [
        ("busy", "ok"),
        ("silent", "stale"),
    ]
    rows = predict(path, "--at", START + 90).rows
    assert [(row["taxi_id"], row["status"]) for row in rows] == [
        ("busy", "ok"),
        ("idle", "ok"),
        ("silent", "ok"),
    ]
    expected = tiny.predict(Trip([(10, 50), (10, 50.001)], times=[START, START + 60]))
    assert (float(rows[0]["latitude"]), int(rows[0]["as_of"])) == (
        pytest.approx(expected.latitude, abs=2e-6),
        START + 60,
    )
    assert predict(path, "--at", START - 1).rows == []


def test_every_format_of_a_log_reads_alike(tmp_path):
    rows = log(a="0111", b="1101")
    clean = predict(plain := city.write_rows(tmp_path / "clean.csv", [HEADER, *rows])).rows
    european = [
        [cab, time * 1000, str(lat).replace(".", ","), "10,0", ["FALSE", "TRUE"][int(flag)]]
        for cab, time, lat, _, flag in rows
    ]
    city.write_rows(tmp_path / "european.csv", [HEADER, *european], delimiter=";")
    (tmp_path / "log.jsonl").write_text(
        "\n".join(json.dumps(dict(zip(HEADER, row, strict=True))) for row in rows)
    )
    duckdb.read_csv(str(plain)).write_parquet(str(tmp_path / "log.parquet"))
    assert len(clean) == 2
    for path in tmp_path.iterdir():
        assert predict(path).rows == clean, path


def test_unreadable_fixes_are_counted_and_skipped(tmp_path):
    rows = log(a="1111", b="1")
    rows[1][2], rows[2][1], rows[4][3] = "NA", "never", ""
    rows.append(["Total", "", "", "", 5])
    result = predict(city.write_rows(tmp_path / "log.csv", [HEADER, *rows]))
    assert "4 of 6 fixes were skipped, first row 2" in result.err
    assert [row["status"] for row in result.rows] == ["ok", "empty_trace"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("lat,lon,trip\n50,10,1", "needs a time column"),
        ("lat,lon,time,vehicle\n50,10,1401660000,1", "occupancy flag"),
        ("lat,lon,time,trip\n50,1,10,1,1401660000,1", "6 cells"),
        ("lat,lon,time,trip\n50,10,15:57:02,1", "not a time"),
        ("lat,lon,time,trip\n50,10,1401660000,1.37E+18", "rounded these ids"),
        ("lat,lon,time,trip\n50,10,1401660000,1\n50,10.1,1401660000,1", "lost their seconds"),
    ],
)
def test_a_log_that_cannot_be_cut_says_why(text, cause):
    predict(stdin=text).assert_refused(cause)


def test_a_trip_id_that_resumes_after_a_gap_had_not_ended(tmp_path):
    rows = [[*HEADER[:4], "trip"], *log(a="xx" + " " * 15 + "xx" + " " * 300 + "xx     z")]
    trips, left_out = finished(city.write_rows(tmp_path / "log.csv", rows))
    assert trips == [("a", [17, 18]), ("a", [319, 320])]
    assert left_out["ending in a gap"] == 1


def test_a_blank_id_does_not_split_a_trip(tmp_path):
    flagged = [[*row, trip.strip()] for row, trip in zip(log(a="1111110"), " x xy  ", strict=True)]
    path = city.write_rows(tmp_path / "log.csv", [[*HEADER, "trip"], *flagged])
    assert finished(path)[0] == [("a", [0, 1, 2, 3]), ("a", [4, 5])]
    rows = log(a="xxx     z")
    rows[1][0] = rows[2][0] = ""
    assert finished(city.write_rows(path, [[*HEADER[:4], "trip"], *rows]))[0] == [("a", [0, 1, 2])]


def test_doubtful_times_get_a_notice():
    header = "cab,time,lat,lon,hired\n"
    assert (
        "same time" in predict(stdin=f"{header}a,{START + 1},50,10,1\na,{START + 1},50,10.1,1").err
    )
    assert "--at" in predict(stdin=f"{header}a,{START},50,10,1\nb,{START + 10**8},50,10,1").err


@pytest.mark.parametrize("mark", ["\xa0", "\xa0\0", "\ufeff", "\u200b", "\u202f\u200e"])
@pytest.mark.parametrize("name", ["7", "cab 7"])
def test_an_unseen_character_does_not_split_a_trip(tmp_path, name, mark):
    rows = [[name, *row[1:]] for row in log(a="11110")]
    rows[1][0], rows[2][0] = name + mark, mark + name.replace(" ", "\xa0")
    path = city.write_rows(tmp_path / "log.csv", [HEADER, *rows])
    assert finished(path) == ([(name, [0, 1, 2, 3])], {})


@pytest.mark.parametrize("wild", [(0.0, 0.0), (170.0, 80.0), (10.7, 50.0)])
def test_a_wild_position_never_replaces_one_at_the_same_time(tmp_path, wild):
    rows = log(a="01111")
    clean = predict(city.write_rows(tmp_path / "log.csv", [HEADER, *rows])).rows
    rival = ["a", rows[-1][1] - 60, wild[1], wild[0], 1]
    rows.append(["b", START + 1, 50, 10, 0])
    for both in ([rival, *rows], [*rows, rival]):
        path = city.write_rows(tmp_path / "log.csv", [HEADER, *both])
        assert predict(path).rows == clean
        (trips,) = Reader(ReadOptions(), "UTC").under_way([path])
        assert (trips.points[:, 0] == 10).all()


def test_flickers_are_counted_and_can_be_kept(tmp_path):
    rows = [[cab, START + (time - START) // 4, *rest] for cab, time, *rest in log(a="00100111011")]
    path = city.write_rows(tmp_path / "log.csv", [HEADER, *rows])
    assert "2 flags were mended" in predict(path).err
    for keep, lengths in ((False, [6]), (True, [2])):
        (trips,) = Reader(ReadOptions(keep_flickers=keep), "UTC").under_way([path])
        assert trips.lengths.tolist() == lengths
    assert predict(path, "--keep-flickers").err == ""


def test_a_vacant_fix_between_two_trip_ids_is_no_flicker(tmp_path):
    rows = [[c, t, 50 + (t - START) / 10_000, *r] for c, t, _, *r in log(a="110110")]
    for ids, trips in (("xx yy ", [[0, 1], [3, 4]]), ("xx xx ", [[0, 1, 2, 3, 4]])):
        named = [[*row, trip] for row, trip in zip(rows, ids, strict=True)]
        path = city.write_rows(tmp_path / "log.csv", [[*HEADER, "trip"], *named])
        assert [minutes for _, minutes in finished(path)[0]] == trips


def test_a_misdated_row_does_not_finish_the_trips_that_were_still_reporting(tmp_path):
    rows = [[*HEADER[:4], "trip"], *log(a="xxx     yyy"), ["b", START + 10**8, 50, 10, "z"]]
    path = city.write_rows(tmp_path / "log.csv", rows)
    assert finished(path) == ([("a", [0, 1, 2])], {"cut off by the log's end": 1})
    assert "1 fixes were skipped, as they are dated" in predict(path).err
    assert predict(path, "--at", START + 10**8).rows[-1]["trip_id"] == "z"


def test_a_smaller_part_from_another_year_is_not_misdated(tmp_path):
    later = [[cab, time + 10**8, *rest] for cab, time, *rest in log(a="1111110", b="1111110")]
    rows = [HEADER, *log(**dict.fromkeys("abcdefgh", "1111110")), *later]
    assert len(finished(city.write_rows(tmp_path / "log.csv", rows))[0]) == 10


@pytest.mark.parametrize("words", [("true", "false"), ("1", "0"), ("A", "V")])
def test_invalid_fixes_are_no_positions_unless_the_column_is_turned_off(tmp_path, words):
    rows = [[*row, words[minute == 1]] for minute, row in enumerate(log(a="1110"))]
    path = city.write_rows(tmp_path / "log.csv", [[*HEADER, "Valid"], *rows])
    assert finished(path)[0] == [("a", [0, 2])]
    assert finished(path, columns={"valid": ""})[0] == [("a", [0, 1, 2])]


def test_one_other_word_however_late_means_that_valid_is_no_flag(tmp_path):
    rows = [[*row, 0] for row in log(a="1110", b="0" * 5000)]
    rows[-1][-1] = 2
    path = city.write_rows(tmp_path / "log.csv", [[*HEADER, "valid"], *rows])
    assert finished(path)[0] == [("a", [0, 1, 2])]
    predict(path, "--column", "valid=valid").assert_refused("'2'", "not true or false")


@pytest.mark.parametrize("by", ["Occupied", "trip"])
def test_a_log_that_waits_on_disk_gives_the_same_trips(tmp_path, monkeypatch, by):
    flags = {f"cab{n}": "1110110" * 30 + "11" for n in range(50)}
    rows, path = log(**flags), tmp_path
    rows[7][2] = ""
    city.write_rows(path / "1.csv", [[*HEADER[:4], by], *rows[:6000]])
    more = [[*row, row[1] % 7 > 0, 3] for row in rows[6000:]]
    city.write_rows(path / "2.csv", [[*HEADER[:4], by, "valid", "stand"], *more])
    (trips, left_out), answers = finished(path), predict(path).rows
    monkeypatch.setattr(fixes, "ROWS_IN_MEMORY", 5000)
    assert len(list(Reader(ReadOptions(), "UTC").finished([path]))) > 1
    assert (sorted(finished(path)[0]), finished(path)[1]) == (trips, left_out)
    assert predict(path).rows == answers


def test_a_files_own_column_beats_its_folders_name(tmp_path):
    plain = city.write_rows(
        tmp_path / "log.csv", [["taxi_id", *HEADER[1:]], *log(a="110", b="110")]
    )
    (folder := tmp_path / "taxi_id=3").mkdir()
    for name in ("taxi_id", "vehicle"):
        rows = duckdb.read_csv(str(plain)).project(f"taxi_id AS {name}, * EXCLUDE (taxi_id)")
        rows.write_parquet(str(folder / "log.parquet"))
        assert finished(folder / "log.parquet")[0] == [("a", [0, 1]), ("b", [0, 1])]


def test_sparks_times_are_in_utc():
    """The file has cab "a" at START and 15 s later, written by pyarrow with INT96 times."""
    result = predict(Path(__file__).with_name("int96.parquet"))
    assert ([row["as_of"] for row in result.rows], result.err) == ([str(START + 15)], "")
