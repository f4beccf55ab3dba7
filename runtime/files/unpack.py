"""Open a plain, gzipped or zipped file as lines of text, within limits."""

import gzip
import io
import sys
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePath
from typing import IO, Any

from ..core.errors import InputError

MAX_LINE_CHARACTERS = 8_000_000
# Real logs pack about ten to one.
MAX_UNPACK_RATIO = 200
UNPACK_ALLOWANCE_BYTES = 50_000_000


@contextmanager
def open_lines(source: str | Path) -> Iterator[Iterator[str]]:
    with ExitStack() as stack:
        path, limit = Path(source), float("inf")
        stream: Any
        if source == "-":
            stream = sys.stdin.buffer
        elif (suffix := path.suffix.lower()) in (".gz", ".zip"):
            limit = max(path.stat().st_size * MAX_UNPACK_RATIO, UNPACK_ALLOWANCE_BYTES)
            if suffix == ".gz":
                stream = stack.enter_context(gzip.open(path))
            else:
                stream = stack.enter_context(_only_member(path, limit, stack))
        else:
            stream = stack.enter_context(path.open("rb"))
        text = io.TextIOWrapper(stream, encoding="utf-8-sig")
        stack.callback(text.detach)  # Or it would close standard input.
        yield _lines(text, limit)


def _lines(text: IO[str], limit: float) -> Iterator[str]:
    total = 0
    while line := text.readline(MAX_LINE_CHARACTERS + 1):
        if len(line) > MAX_LINE_CHARACTERS:
            raise InputError(f"a line is over {MAX_LINE_CHARACTERS:,} characters long")
        total += len(line)
        if total > limit:
            raise _too_large()
        yield line


def _only_member(path: Path, limit: float, stack: ExitStack) -> IO[bytes]:
    archive = stack.enter_context(zipfile.ZipFile(path))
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
