"""Write a file whole, or not at all."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from ..core.errors import InputError


@contextmanager
def whole_file(path: Path | None) -> Iterator[IO[bytes]]:
    """A file that reaches `path`, or stdout for None, only if the block ends without an error."""
    if path in (Path("-"), Path("/dev/stdout")):
        path = None
    if path is None or (path.exists() and not path.is_file()):
        with tempfile.TemporaryFile() as spool:
            yield spool
            spool.seek(0)
            if path is None:
                shutil.copyfileobj(spool, sys.stdout.buffer)
                sys.stdout.flush()
            else:
                with path.open("wb") as device:  # A pipe or /dev/null must not be replaced.
                    shutil.copyfileobj(spool, device)
        return

    target = path.resolve()
    if not target.parent.is_dir():
        raise InputError(f"cannot write {path}: the folder {path.parent} does not exist")
    draft = target.with_name(f".{target.name}.{os.getpid()}.tmp")
    try:
        with draft.open("wb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def refuse_to_overwrite(output: Path | None, *inputs: str | Path) -> None:
    for source in inputs:
        if output and output.is_file() and os.path.exists(source) and output.samefile(source):
            raise InputError(f"{output} is also an input: choose another output file")
