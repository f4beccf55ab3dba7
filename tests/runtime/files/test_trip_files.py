"""Files with a row for each trip, as people really save them."""

import csv
import gzip
import json
import re
import zipfile
from dataclasses import asdict
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import duckdb
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ... import city
from ...helpers import predict

TRIPS = city.simulate(8, 6)
ROWS = city.trip_rows(TRIPS)
HEADER = ROWS[0]


def changed(column, change):
    place = HEADER.index(column)
    return [HEADER] + [[*row[:place], change(row[place]), *row[place + 1 :]] for row in ROWS[1:]]


def timed(spell):
    return changed("TIMESTAMP", lambda s: spell(datetime.fromtimestamp(s, ZoneInfo(city.ZONE))))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("files")


@pytest.fixture(scope="module")
def clean_file(folder):
    return city.write_rows(folder / "clean.csv", ROWS)


@pytest.fixture(scope="module")
def clean(clean_file):
    rows = predict(clean_file).rows
    assert [row["status"] for row in rows] == ["ok"] * len(TRIPS)
    return rows


SPELLINGS = {
    "title": [["Trips, June"], ["exported", "today"], [], *ROWS],
    "sep line": [["sep=,"], *ROWS],
    "blank rows": [HEADER, [], *ROWS[1:3], [""] * 8, ["  "], *ROWS[3:], []],
    "header repeated": [*ROWS[:3], HEADER, *ROWS[3:]],
    "padded": [[f" {'' if cell is None else cell} " for cell in row] for row in ROWS],
    "header words": [[name.replace("_", " ").title() for name in HEADER], *ROWS[1:]],
    "extra columns": [[*HEADER, "Latitude", "Longitude"], *([*row, 1, 2] for row in ROWS[1:])],
    "trailing separator": [HEADER, *([*row, ""] for row in ROWS[1:])],
    "NA": changed("ORIGIN_CALL", lambda caller: caller or "NA"),
    "float ids": changed("ORIGIN_CALL", lambda caller: caller and f"{caller}.0"),
    "comma ids": changed("ORIGIN_STAND", lambda stand: stand and f"{stand},0"),
    "lower case": changed("CALL_TYPE", str.lower),
    "tuples": changed("POLYLINE", lambda text: str(list(map(tuple, json.loads(text))))),
    "numbers as text": changed("POLYLINE", lambda text: re.sub(r"([\d.]+)", r'"\1"', text)),
    "padded with NUL": changed("TAXI_ID", lambda taxi: f"{taxi}\0\0"),
    "milliseconds": changed("TIMESTAMP", lambda seconds: seconds * 1000),
    "decimal comma": changed("TIMESTAMP", lambda seconds: f"{seconds},0"),
    "offset": timed(datetime.isoformat),
    "zulu": timed(lambda t: f"{t.astimezone(UTC):%Y-%m-%dT%H:%M:%S.000Z}"),
    "utc": timed(lambda t: f"{t.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"),
    "local": timed(lambda t: f"{t:%Y/%m/%d %H:%M:%S}"),
}


@given(
    spelling=st.sampled_from(list(SPELLINGS)),
    separator=st.sampled_from(",;\t|"),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    mark=st.sampled_from([b"", b"\xef\xbb\xbf"]),
)
def test_any_dialect_reads_as_the_clean_file(
    folder, clean, spelling, separator, ending, quoting, mark
):
    path = city.write_rows(
        folder / "saved.csv",
        SPELLINGS[spelling],
        delimiter=separator,
        lineterminator=ending,
        quoting=quoting,
    )
    path.write_bytes(mark + path.read_bytes())
    assert predict(path).rows == clean


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_each_spelling_reads_as_the_clean_file(tmp_path, clean, spelling):
    assert predict(city.write_rows(tmp_path / "saved.csv", SPELLINGS[spelling])).rows == clean


def test_columns_may_come_in_any_order_or_be_named_by_an_option(tmp_path, clean):
    rows = [row[::-1] for row in [[*HEADER[:-1], "Route"], *ROWS[1:]]]
    path = city.write_rows(tmp_path / "saved.csv", rows)
    predict(path).assert_refused("no polyline column", "--column")
    predict(path, "--column", "polyline=route", "--column", "taxi_id=nope").assert_refused("nope")
    assert predict(path, "--column", "polyline=route").rows == clean


def test_every_container_reads_as_the_clean_file(tmp_path, clean_file, clean):
    (tmp_path / "a.CSV.GZ").write_bytes(gzip.compress(clean_file.read_bytes()))
    with zipfile.ZipFile(tmp_path / "b.csv.zip", "w") as archive:
        archive.write(clean_file, "data/train.csv")
        archive.writestr("__MACOSX/._train.csv", "")
    records = ({k: v for k, v in asdict(trip).items() if v is not None} for trip in TRIPS)
    (tmp_path / "c.jsonl").write_text("\n".join(map(json.dumps, records)))
    typed = "* REPLACE (POLYLINE::DOUBLE[][] AS POLYLINE, to_timestamp(TIMESTAMP) AS TIMESTAMP)"
    duckdb.read_csv(str(clean_file)).project(typed).write_parquet(str(tmp_path / "d[1].parquet"))
    for path in sorted(tmp_path.iterdir()):
        assert predict(path).rows == clean, path


def test_a_json_key_may_first_appear_late():
    lines = [{"points": [[10, 50]]}] * 60 + [{"trace": [[10, 50]], "Vehicle": 7}]
    assert predict(stdin="\n".join(map(json.dumps, lines))).rows[-1]["taxi_id"] == "7"


def test_times_with_no_offset_get_a_notice_and_an_option(tmp_path, clean):
    path = city.write_rows(
        tmp_path / "utc.csv", timed(lambda t: f"{t.astimezone(UTC):%Y-%m-%d %H:%M:%S}")
    )
    assumed = predict(path)
    assert f"read as {city.ZONE}" in assumed.err
    assert int(assumed.rows[0]["as_of"]) == int(clean[0]["as_of"]) - 7200
    assert predict(path, "--input-timezone", "UTC").rows == clean


def test_an_ambiguous_date_names_its_column_and_the_option(tmp_path, clean):
    path = city.write_rows(tmp_path / "dates.csv", timed(lambda t: f"{t:%d/%m/%Y %H:%M}"))
    predict(path).assert_refused("'TIMESTAMP'", "--time-format")
    assert predict(path, "--time-format", "%d/%m/%Y %H:%M").rows == clean


def test_rival_columns_are_not_guessed_between():
    predict(stdin='taxi,vehicle,polyline\n1,2,"[]"').assert_refused(
        "'taxi' and 'vehicle'", "--column"
    )


@pytest.mark.parametrize(
    ("row", "status"),
    [
        ('1401660000,""', "empty_trace"),
        ('1401660000,"[[10,50],[NaN,50]]"', "not_finite"),
        ('1401660000,"[[10,50],[nan,50]]"', "not_finite"),
        ('1401660000,"[[10,50],[10"', "malformed"),
        ('1401660000,"[[10,50],[10', "malformed"),
        ("1401660000,[[10,50]]", "malformed"),
        ('1401660000,"[[10,01,50,01]]"', "malformed"),
        (f'1401660000,"{"[" * 5000}"', "malformed"),
        ("1401660000", "malformed"),
        *(
            (f'{time},"[[10,50]]"', "bad_time")
            for time in ("soon", "1.4E+09", "41792.5", "20140602", "2014-06-02", "2014-10-26 02:30")
        ),
    ],
    ids=lambda value: value[:40],
)
def test_a_bad_row_keeps_its_place_and_spares_the_rest(row, status):
    good = '1401660000,"[[10,50]]"\n'
    rows = predict(stdin=f"time,polyline\n{good}{row}\n{good}{good}{row}").rows
    assert [row["status"] for row in rows[:4]] == ["ok", status, "ok", "ok"]
    assert [row["status"] for row in rows[4:]] == [status]


@pytest.mark.parametrize(
    ("name", "contents", "cause"),
    [
        ("a.csv", lambda: b"", "empty"),
        ("a.csv", lambda: "polyline\n".encode("utf-16"), "not UTF-8"),
        ("a.csv", lambda: b"polyline\n" + b"1" * 8_000_001, "8,000,000 characters"),
        ("a.json", lambda: b'[{"points": [[10, 50]]}', "one object on each line"),
        ("a.gz", lambda: gzip.compress(b"polyline\n" + (b" " * 10**6 + b"\n") * 60), "200 times"),
        ("a.gz", lambda: gzip.compress(b"polyline\n[]\n")[:-9], "damaged"),
        ("a.zip", lambda: b"polyline", "damaged"),
        ("a.parquet", lambda: b"polyline", "not a whole Parquet"),
    ],
)
def test_a_bad_file_is_refused(tmp_path, name, contents, cause):
    (tmp_path / name).write_bytes(contents())
    predict(tmp_path / name).assert_refused(name, cause)


def test_a_very_long_trace_is_within_the_limits():
    assert (
        predict(stdin=f'polyline\n"{json.dumps([[10.000001, 50.000001]] * 20_000)}"').rows[0][
            "status"
        ]
        == "ok"
    )


@pytest.mark.parametrize(
    ("text", "statuses"),
    [
        ('id;polyline\n1;"[[10,50],[10\n2;"[[10,50]]"\n', ["malformed", "ok"]),
        ('polyline\n"[[10,50]]"\n""\n\n"[[10,50]]"\n', ["ok", "empty_trace", "ok"]),
        ('50]]}\n{"points": [[10, 50]]}\n', ["malformed", "ok"]),
        ('time,polyline\nerror 10:30,"[[10,50]]"\n,"[[10,50]]"', ["bad_time", "ok"]),
    ],
)
def test_there_is_a_row_out_for_each_row_in(text, statuses):
    assert [row["status"] for row in predict(stdin=text).rows] == statuses
