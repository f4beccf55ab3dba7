"""Open any kind of file as a table under a recognised header."""

import csv
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

from ..core.errors import InputError
from .cells import json_value
from .chunks import SAMPLE_ROWS, NoHeaderError, NoRowsError, Table
from .columns import Matcher
from .csv_table import HEADER_WITHIN_LINES, csv_table
from .json_table import json_object, json_table
from .options import ReadOptions
from .unpack import lines_of, text_blocks

MAX_DOCUMENT_CHARACTERS = 256_000_000
# An array of objects, a first line that leaves its object open, one very long line, or a lone "{".
_DOCUMENT = re.compile(r'\s*+(\[\s*+\{|\{([^\n]*[\[{,])?[ \t]*\n|\{[^\n]*+\Z|[^"]*\n[\[{]\n)')
_NO_OPTIONS = ReadOptions()


@contextmanager
def open_table(
    source: str | Path, match: Matcher, wanted: str, options: ReadOptions = _NO_OPTIONS
) -> Iterator[Table]:
    """Open a table whose header `match` accepts. Errors, the caller's too, get the file's name."""
    name = "standard input" if source == "-" else str(source)
    try:
        if Path(source).suffix.lower() in (".parquet", ".pq", ".geoparquet"):
            from .parquet_table import connection, parquet_table

            with connection("it is not a whole Parquet file") as database:
                yield parquet_table(database, Path(source), match)
        else:
            yield _text_table(name, text_blocks(source), match, options)
    except NoHeaderError as error:
        raise InputError(f"{name}: found no {wanted}; {error}") from None
    except InputError as error:
        raise type(error)(f"{name}: {error}") from None
    except csv.Error as error:
        raise InputError(f"{name} is damaged: {error}") from None


def _text_table(name: str, blocks: Iterator[str], match: Matcher, options: ReadOptions) -> Table:
    held, fault = [next(blocks, "")], None
    if _DOCUMENT.match(held[0]) and not options.header:
        try:
            for block in blocks:
                held.append(block)
                if sum(map(len, held)) > MAX_DOCUMENT_CHARACTERS:
                    raise ValueError(f"it is over {MAX_DOCUMENT_CHARACTERS:,} characters long")
            document = json_value("".join(held))
        except InputError:
            raise
        except ValueError as error:  # It may yet be JSON Lines that begin with a broken line.
            fault = f"it begins {held[0][:30]!r}, and cannot be read as JSON: {error}"
        else:
            records = document if isinstance(document, list) else [document]
            return json_table(name, iter([records]), match)

    rest, head = lines_of(chain(held, blocks)), list[str]()
    while len(head) < HEADER_WITHIN_LINES + SAMPLE_ROWS and (lines := next(rest, None)) is not None:
        head += lines
    if not head:
        raise NoRowsError("the file is empty")
    is_object = [isinstance(json_object(line), dict) for line in head[:HEADER_WITHIN_LINES]]
    if fault and not any(is_object[1:3]):
        raise InputError(f"{fault}; write one object on each line")
    # A first line may be the start or the end of a record, if the file was cut from a longer one.
    is_cut = not options.header and (head[0].lstrip()[0] == "{" or head[0].rstrip()[-1] == "}")
    if not is_cut and 2 * sum(is_object) < len(is_object):
        return csv_table(name, head, rest, match, options)
    rest = chain([head if is_cut else head[is_object.index(True) :]], rest)
    return json_table(name, (list(map(json_object, lines)) for lines in rest), match)
