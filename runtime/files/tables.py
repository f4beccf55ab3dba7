"""Open any kind of file as a table under a recognised header."""

import csv
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path

from ..core.errors import InputError
from .cells import json_value
from .chunks import SAMPLE_ROWS, NoHeaderError, NoRowsError, Table
from .columns import Matcher
from .csv_table import HEADER_WITHIN_LINES, csv_table, header_cells
from .json_table import document_records, json_object, json_table
from .options import ReadOptions
from .unpack import lines_of, open_text

MAX_DOCUMENT_CHARACTERS = 256_000_000
# An array of objects, a first line that leaves its object open, or one very long line.
_DOCUMENT = re.compile(r"\s*+(\[\s*+\{|\{([^\n]*[\[{,])?[ \t]*\n|\{[^\n]*+\Z)")
_NO_OPTIONS = ReadOptions()


@contextmanager
def open_table(
    source: str | Path, match: Matcher, wanted: str, options: ReadOptions = _NO_OPTIONS
) -> Iterator[Table]:
    """Open a table whose header `match` accepts. Errors, the caller's too, get the file's name."""
    name = "standard input" if source == "-" else str(source)
    try:
        if Path(source).suffix.lower() in (".parquet", ".pq", ".geoparquet"):
            from .parquet_table import parquet_table

            Path(source).stat()  # DuckDB would take a missing file's name for an address.
            yield parquet_table(Path(source), match)
        else:
            with open_text(source) as blocks:
                yield _text_table(name, blocks, match, options)
    except NoHeaderError as error:
        raise InputError(f"{name}: found no {wanted}; {error}") from None
    except InputError as error:
        raise type(error)(f"{name}: {error}") from None
    except UnicodeDecodeError:
        raise InputError(f"{name} is not UTF-8 text: save it as CSV UTF-8") from None
    except (OSError, EOFError, csv.Error, zipfile.BadZipFile, zlib.error) as error:
        if isinstance(error, OSError) and error.strerror:
            raise InputError(f"cannot read {name}: {error.strerror}") from None
        raise InputError(f"{name} is damaged: {error}") from None


def _text_table(name: str, blocks: Iterator[str], match: Matcher, options: ReadOptions) -> Table:
    text, fault = next(blocks, ""), None
    if _DOCUMENT.match(text) and not options.header:
        held, size = [text], len(text)
        while size <= MAX_DOCUMENT_CHARACTERS and (block := next(blocks, "")):
            held.append(block)
            size += len(block)
        try:
            if size > MAX_DOCUMENT_CHARACTERS:
                raise ValueError(f"it is over {MAX_DOCUMENT_CHARACTERS:,} characters long")
            document = json_value("".join(held))
        except ValueError as error:  # It may yet be JSON Lines that begin with a broken line.
            fault, blocks = error, chain(held[1:], blocks)
        else:
            return json_table(name, document_records(document), match)

    lines = lines_of(chain([text], blocks))
    head = list(islice(filter(str.strip, lines), HEADER_WITHIN_LINES + SAMPLE_ROWS))
    if not head:
        raise NoRowsError("the file is empty")
    if fault and not any(isinstance(json_object(line), dict) for line in head[1:3]):
        raise InputError(f"it cannot be read as JSON: {fault}; write one object on each line")
    # A first line may be the start or the end of a record, if the file was cut from a longer one.
    is_cut = not options.header and (head[0].lstrip()[0] == "{" or head[0].rstrip()[-1] == "}")
    for number, line in enumerate(head[:HEADER_WITHIN_LINES]):
        if is_cut or isinstance(json_object(line.lstrip()), dict):
            records = filter(None, map(str.strip, chain(head[number:], lines)))
            return json_table(name, map(json_object, records), match)
        if options.header or match(header_cells(line)[1], ()) is not None:
            break
        if number and line.strip() in ("{", "["):
            raise InputError(f"it cannot be read as JSON: it begins {head[0].strip()[:60]!r}")
    return csv_table(name, head, lines, match, options)
