"""A row with too many cells or too few is read as it was meant, or skipped and counted."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runtime.core.errors import InputError
from runtime.files.options import ReadOptions
from runtime.files.reader import Reader

from ... import city
from ...helpers import predict

FIX = "time,lat,lon,occupied"


def fix(step):
    return f"{city.FIRST_START + 15 * step},50.{100 + step},10.61,1"


def read(folder, lines):
    """Each cab's steps, and the notes."""
    (path := folder / "log.csv").write_text("\n".join(lines))
    notes = []
    (trips,) = Reader(ReadOptions(notify=notes.append), "UTC").under_way([path])
    steps = ((trips.times - city.FIRST_START) // 15).astype(int).tolist()
    assert trips.points.tolist() == [[10.61, float(f"50.{100 + step}")] for step in steps]
    spans = zip(trips.labels["taxi_id"], trips.starts, trips.ends, strict=True)
    return {cab: steps[start:stop] for cab, start, stop in spans}, " ".join(notes)


@pytest.mark.parametrize(
    ("header", "good", "doubtful"),
    [
        ("address,taxi_id,notes", "Rua A,cab7,", "Rua B,12,cab7,"),
        ("address,taxi_id,notes", "Rua A,cab7,", "Rua B,12,3,cab7,,"),
        ("address,taxi_id,notes", "Rua A,cab7,", "12,Rua B,cab7,late"),
        ("address,taxi_id,notes", "Rua A,cab7,", ",Porto,cab7,"),
        ("address,taxi_id,notes", "Rua A,cab7,", "Rua A,cab7,late,again"),
        ("morada,taxi_id,notes", "Rua A,cab7,", "12,Rua B,cab7,"),
        ("address,taxi_id", "Rua A,cab7", "Rua B,12,"),
        ("address,taxi_id,speed", "Rua A,cab7,", "Rua B,12,cab7,"),
        ("speed,taxi_id,notes", "12,cab7,", "12,5,cab7,"),
        ("taxi_id,notes", "cab7,", "20,000,108,"),
        ("taxi_id", "cab7", "12,cab7"),
        ("taxi_id", "cab7", ",cab7"),
        # Too few, where a separator may end the header or the rows.
        ("address,taxi_id,notes", "Rua A,cab7,", "cab7,late"),
        ("address,taxi_id,notes,", "Rua A,cab7,,", "cab7,late,"),
        ("address,taxi_id,notes,", "Rua A,cab7,,", "Rua B,12,cab7,late"),
        ("taxi_id,notes", "cab7,late,", "late,"),
        # Two rows on one line, and a quote that is left open.
        ("address,taxi_id", "Rua A,cab7", f"Rua A,cab7{fix(9)},Rua B,cab8"),
        ("address,taxi_id", "Rua A,cab7", f"Ru{fix(9)},Rua B,cab8"),
        ("taxi_id,notes", "cab7,", f"cab7,{fix(9)},cab8,"),
        ("address,taxi_id,notes", "Rua A,cab7,", '"Rua B,cab8,'),
        ("address,taxi_id,notes", '"Rua A",cab7,', '"Rua B, 12,cab8,'),
    ],
)
def test_doubtful_rows_are_skipped_and_counted(tmp_path, header, good, doubtful):
    rows = [f"{fix(step)},{doubtful if step in (3, 4) else good}" for step in range(7)]
    cabs, notes = read(tmp_path, [f"{FIX},{header}", *rows])
    assert cabs == {"cab7": [0, 1, 2, 5, 6]}
    assert "2 of 7 fixes were skipped, first row 4" in notes


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("address,taxi_id,notes", "Rua B, 12,cab7,"),
        ("address,taxi_id,notes", '"Rua B,12",cab7,'),
        ("address,taxi_id,notes", '"Rua B,\n12, Porto",cab7,"late,\nagain"'),
        ("address,taxi_id", "Rua B,12,cab7"),
        ("address,taxi_id,speed", "Rua B,12,cab7,35"),
        ("taxi_id,address", "cab7,Rua B,12,"),
        ("status,taxi_id", "ok,cab7,"),
        ("speed,taxi_id,heading", "3.5,cab7,90,,"),
        ("address,taxi_id,notes,", "Rua A,cab7,"),
        ("address,taxi_id,notes,,", "Rua A,cab7,late,,"),
        ("taxi_id,", "cab7,late"),
    ],
)
def test_rows_with_one_meaning_are_read(tmp_path, header, row):
    rows = [f"{fix(step)},{row}" for step in range(3)]
    assert read(tmp_path, [f"{FIX},{header}", *rows]) == ({"cab7": [0, 1, 2]}, "")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (f"{FIX},address,taxi_id,notes\n" + f"{fix(0)},Rua B,12,cab7,\n" * 9, "cannot be told"),
        (f"lat,lon,hired,time,cab,note\n50.1,10.6,1,{city.FIRST_START},25,7,", "cannot be told"),
        (f"{FIX},cab,note\n{fix(0)},7,\n{FIX},driver,cab,note\n{fix(1)},Ana,7,", "second header"),
    ],
)
def test_a_file_with_no_certain_reading_is_refused(text, words):
    predict(stdin=text).assert_refused(words)


def test_a_doubtful_trip_keeps_its_place():
    text = 'polyline,address,taxi_id,notes\n"[[10,50]]",Rua A,7,\n"[[10,50]]",Rua B,12,7,'
    rows = predict(stdin=text).rows
    assert [(row["taxi_id"], row["status"]) for row in rows] == [("7", "ok"), ("", "malformed")]


TEXT = st.lists(st.sampled_from(["", "Rua B", "12", "0", "1", "3.5"]), min_size=1, max_size=3)


@given(
    st.permutations([*FIX.split(","), "taxi_id", "address", "notes"]),
    st.sampled_from(",;\t|"),
    st.lists(st.tuples(TEXT, TEXT), min_size=1, max_size=6),
)
def test_no_unquoted_text_makes_a_false_fix(tmp_path_factory, header, separator, texts):
    lines = [separator.join(header)]
    for step, (address, notes) in enumerate(texts):
        cells = dict(zip(FIX.split(","), fix(step).split(","), strict=True), taxi_id="7")
        cells |= {"address": separator.join(address), "notes": separator.join(notes)}
        lines.append(separator.join(map(cells.get, header)))
    try:
        cabs, notes = read(tmp_path_factory.getbasetemp(), lines)
    except InputError as error:
        cabs, notes = {"7": []}, f"{len(texts)} of" if "cannot be told" in str(error) else ""
    assert list(cabs) == ["7"]
    skipped = len(texts) - len(cabs["7"])
    assert f"{skipped} of" in notes if skipped else not notes


def test_rs_row_names_are_not_taken_for_taxi_ids(tmp_path):
    rows = [f'"{n}","cab7","Ana",{1408039037 + 15 * n},1,50.00{n},10.001' for n in range(1, 5)]
    (path := tmp_path / "log.csv").write_text(
        "\n".join(['"taxi_id","driver","time","occupied","lat","lon"', *rows])
    )
    predict(path).assert_refused("7 cells", "name every column")
