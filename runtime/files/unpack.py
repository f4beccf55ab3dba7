"""Find files, and open a plain, gzipped or zipped one as text, within limits."""

import gzip
import io
import math
import re
import sys
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path, PurePath
from typing import IO, Any

from ..core.errors import InputError
from .chunks import CHUNK_ROWS

Source = str | Path  # "-" is standard input.

MAX_LINE_CHARACTERS = 8_000_000
MAX_UNPACK_RATIO = 200  # Real logs pack about ten to one.
# What any file may unpack to. Parsed, JSON or a long line takes thirty times the room of its text.
_ALLOWANCE_BYTES, _SMALL_ALLOWANCE_BYTES = 50_000_000, 2_000_000
_BLOCK_CHARACTERS = 1 << 16

# Hidden files, the markers that Spark leaves, and a data set's papers.
_NOT_DATA = re.compile(r"(?i)[._]|~\$|(readme|licen[cs]e|thumbs\.db|desktop\.ini)\b|.*\.(md|pdf)$")
_TOO_LARGE = f"it unpacks to over {MAX_UNPACK_RATIO} times its size: unpack it first"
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
    rb"\xfd7zXZ|BZh\d1AY|\x28\xb5\x2f\xfd|7z\xbc\xaf": "it is packed, but not as .gz or .zip",
    rb"PAR1\x15": "it is Parquet: give it a name that ends in .parquet",
}


def files_in(source: Source) -> list[Source]:
    """A folder's files at any depth, in order of name. A file stands for itself."""
    if source in ("-", "") or not Path(source).is_dir():
        return [source]
    paths = sorted(filter(Path.is_file, Path(source).rglob("*")))
    return [p for p in paths if not any(map(_NOT_DATA.match, p.relative_to(source).parts))]


def text_blocks(source: Source) -> Iterator[str]:
    """The text in blocks, with every line ending made a newline."""
    try:
        with ExitStack() as stack:
            stream, limit = _opened(source, stack)
            text = io.TextIOWrapper(stream, encoding="utf-8-sig")
            stack.callback(text.detach)  # Or it would close standard input.
            for pattern, message in _OTHER_KINDS.items():
                if re.match(pattern, stream.peek(4096)[:4096], re.DOTALL):
                    raise InputError(message)
            size, allowance = 0, _ALLOWANCE_BYTES
            while block := text.read(_BLOCK_CHARACTERS):
                if "{" in block or "\n" not in block:
                    allowance = _SMALL_ALLOWANCE_BYTES
                if (size := size + len(block)) > max(limit, allowance):
                    raise InputError(_TOO_LARGE)
                yield block
    except UnicodeDecodeError:
        raise InputError("it is not UTF-8 text: save it as CSV UTF-8") from None
    except InputError:
        raise
    except Exception as error:  # Each kind of damage and of compression has an error of its own.
        raise InputError(getattr(error, "strerror", "") or f"it is damaged: {error}") from None


def lines_of(blocks: Iterator[str]) -> Iterator[list[str]]:
    """Batches of lines that fit the processor's cache, less newlines and blank lines."""
    begun, batch = "", list[str]()
    for count, block in enumerate(blocks, start=1):
        lines = block.split("\n")
        lines[0] = begun + lines[0]
        if len(lines[0]) >= MAX_LINE_CHARACTERS:
            raise InputError(f"a line is over {MAX_LINE_CHARACTERS:,} characters long")
        begun = lines.pop()
        batch += filter(str.strip, lines)
        if len(batch) >= CHUNK_ROWS or count % 16 == 0:
            yield batch
            batch = []
    yield [*batch, begun] if begun.strip() else batch


def _opened(source: Source, stack: ExitStack) -> tuple[Any, float]:
    """The bytes, and how many there may be."""
    if source == "-":
        stream = io.BufferedReader(sys.stdin.buffer)  # type: ignore[type-var]
        stack.callback(stream.detach)
        return stream, math.inf
    path = Path(source)
    file, suffix = stack.enter_context(path.open("rb")), path.suffix.lower()
    if suffix not in (".gz", ".zip"):
        return file, math.inf
    limit = path.stat().st_size * MAX_UNPACK_RATIO
    packed = gzip.GzipFile(fileobj=file) if suffix == ".gz" else _only_member(zipfile.ZipFile(file))
    if limit < _ALLOWANCE_BYTES and file.seekable():  # Measuring is far quicker than parsing.
        if packed.seek(_ALLOWANCE_BYTES + 1) > _ALLOWANCE_BYTES:
            raise InputError(_TOO_LARGE)
        packed.seek(0)
    return packed, limit


def _only_member(archive: zipfile.ZipFile) -> IO[bytes]:
    if {"xl/workbook.xml", "content.xml"} & set(archive.namelist()):
        raise InputError(_WORKBOOK)
    # macOS adds a hidden twin of each file.
    names = [n for n in archive.namelist() if n[-1] != "/" and PurePath(n).name[0] != "."]
    if len(names) != 1:
        raise InputError(f"a zip must hold one file, and this holds {names[:8]}: unpack it first")
    try:
        return archive.open(names[0])
    except RuntimeError as error:  # A password, or a compression that Python lacks.
        raise InputError(f"{error}: unpack it first") from None
