import json

import pytest

from runtime import InputError
from runtime.commands.stands import read_stands

STANDS = {"São Bento": (-8.61, 41.145), "2": (-8.6, 41.15)}


def geojson(*features):
    features = [
        {"type": "Feature", "properties": properties, "geometry": {"type": kind, "coordinates": at}}
        for properties, kind, at in features
    ]
    return json.dumps({"type": "FeatureCollection", "features": features}, indent=1)


def read(folder, text):
    (path := folder / "stands").write_text(text, encoding="utf-8")
    return read_stands(path)


@pytest.mark.parametrize(
    "text",
    [
        "id,name,latitude,longitude\n1,São Bento,41.145,-8.61\n2,,41.15,-8.6\n",
        "\ufeffLon;Lat;Stand\r\n-8,61;41,145;São Bento\r\n-8,6;41,15;2\r\n",
        "name,wkt\nSão Bento,POINT (-8.61 41.145)\n,POINT (-8.6 41.15)\n",
        geojson(({"Name": "São Bento"}, "Point", [-8.61, 41.145]), ({}, "Point", [-8.6, 41.15, 9])),
    ],
)
def test_stands_are_read_in_any_form(tmp_path, text):
    assert read(tmp_path, text) == STANDS


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("name,lat,lon\nA,41,-8\nA,42,-8\n", "two stands are named 'A'"),
        ("name,lat,lon\nA,41,-8\nB,,-8\n", "stand 'B'.*degrees"),
        ("name,lat,lon\nA,4555000,532000\n", "stand 'A'.*degrees"),
        ("name,street\nA,High\n", "found no stands"),
        ("name,lat,lon\n", "no stands"),
        (geojson(({"name": "A"}, "LineString", [[-8, 41], [-8, 42]])), "stand 'A'"),
        ("lat,lon\n" + "41,-8\n" * 20_000, "too many"),
    ],
    ids=range(7),
)
def test_a_file_that_is_not_stands_is_refused(tmp_path, text, complaint):
    with pytest.raises(InputError, match=complaint):
        read(tmp_path, text)
