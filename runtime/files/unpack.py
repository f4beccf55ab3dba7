"""Open a plain, gzipped or zipped file as text, within limits."""

import gzip
import io
import re
import sys
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import Path, PurePath
from typing import IO, Any

from ..core.errors import InputError

MAX_LINE_CHARACTERS = 8_000_000
# Real logs pack about ten to one.
MAX_UNPACK_RATIO = 200
UNPACK_ALLOWANCE_BYTES = 50_000_000
_QUICK_TO_UNPACK_BYTES = 1_000_000_000
_BLOCK_CHARACTERS = 1 << 18

_WORKBOOK = "it is a workbook: in the spreadsheet program, save the sheet as CSV UTF-8"
_TO_GEOJSON = "convert it, as with `ogr2ogr out.geojson FILE`"
# What a file's first bytes show it to be, whatever its name.
_OTHER_KINDS = {
    rb"PK\x03\x04.*(xl/|\[Content_Types\]|mimetype)": _WORKBOOK,
    rb"\xd0\xcf\x11\xe0|\W*<.*<Workbook\b": _WORKBOOK,
    rb"\W*<(.*<)?(\w+:)?gpx\b": "it is a GPX file: convert it, as with "
    "`ogr2ogr -f CSV -lco GEOMETRY=AS_WKT out.csv in.gpx track_points`, "
    "and read that with --column trip_id=track_fid",
    rb"\W*<(.*<)?kml\b": f"it is a KML file: {_TO_GEOJSON}",
    rb"SQLite format 3\0": f"it is a GeoPackage or another SQLite database: {_TO_GEOJSON}",
    rb"\0\0'\n": f"it is a shapefile: {_TO_GEOJSON}",
    rb"PK\x03\x04": "it is a zip archive: give it a name that ends in .zip",
    rb"\x1f\x8b": "it is packed with gzip: give it a name that ends in .gz",
    rb"PAR1\x15": "it is Parquet: give it a name that ends in .parquet",
}


@contextmanager
def open_text(source: str | Path) -> Iterator[Iterator[str]]:
    """The text in blocks, with every line ending made a newline."""
    with ExitStack() as stack:
        path, limit = Path(source), float("inf")
        stream: Any
        if source == "-":
            stream = sys.stdin.buffer
        elif (suffix := path.suffix.lower()) in (".gz", ".zip"):
            limit = max(path.stat().st_size * MAX_UNPACK_RATIO, UNPACK_ALLOWANCE_BYTES)
            opened = _gzipped(path, limit) if suffix == ".gz" else _only_member(path, limit, stack)
            stream = stack.enter_context(opened)
        else:
            stream = stack.enter_context(path.open("rb"))
        buffered = io.BufferedReader(stream)
        stack.callback(buffered.detach)  # Or it would close standard input.
        for pattern, message in _OTHER_KINDS.items():
            if re.match(pattern, buffered.peek()[:4096], re.DOTALL):
                raise InputError(message)
        text = io.TextIOWrapper(buffered, encoding="utf-8-sig")
        stack.callback(text.detach)
        yield _blocks(text, limit)


def lines_of(blocks: Iterator[str]) -> Iterator[str]:
    """Without their newlines."""

    def batches() -> Iterator[list[str]]:
        begun = ""
        for block in blocks:
            lines = block.split("\n")
            lines[0] = begun + lines[0]
            if len(lines[0]) >= MAX_LINE_CHARACTERS:
                raise InputError(f"a line is over {MAX_LINE_CHARACTERS:,} characters long")
            begun = lines.pop()
            yield lines[:1] if block.isspace() else lines
        yield [begun] if begun else []

    return chain.from_iterable(batches())


def _blocks(text: IO[str], limit: float) -> Iterator[str]:
    total = 0
    while block := text.read(_BLOCK_CHARACTERS):
        if (total := total + len(block)) > limit:
            raise _too_large()
        yield block


def _gzipped(path: Path, limit: float) -> gzip.GzipFile:
    """gzip does not say its true size, so a small file is measured before any of it is parsed."""
    if limit <= _QUICK_TO_UNPACK_BYTES and path.is_file():
        with gzip.open(path) as trial:
            if trial.seek(int(limit) + 1) > limit:
                raise _too_large()
    return gzip.open(path)


def _only_member(path: Path, limit: float, stack: ExitStack) -> IO[bytes]:
    archive = stack.enter_context(zipfile.ZipFile(path))
    if {"xl/workbook.xml", "content.xml"} & set(archive.namelist()):
        raise InputError(_WORKBOOK)
    # macOS adds a hidden twin of each file.
    members = [
        m for m in archive.infolist() if not (m.is_dir() or PurePath(m.filename).name[0] == ".")
    ]
    if len(members) != 1:
        names = ", ".join(member.filename for member in members[:8]) or "nothing"
        raise InputError(f"a zip must hold one file, and this holds {names}: unpack it first")
    if members[0].file_size > limit:
        raise _too_large()
    try:
        return archive.open(members[0])
    except RuntimeError as error:  # A password, or a compression that Python lacks.
        raise InputError(f"{error}: unpack it first") from None


def _too_large() -> InputError:
    return InputError(f"it unpacks to over {MAX_UNPACK_RATIO} times its size: unpack it first")
