"""Write a file whole, or not at all."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import IO

from ..core.errors import InputError
from ..files.unpack import Source, files_in


@contextmanager
def whole_file(path: Path | None) -> Iterator[IO[bytes]]:
    """A file that reaches `path`, or stdout for None, only if the block ends without an error."""
    if path in (Path("-"), Path("/dev/stdout")):
        path = None
    if path is None or (path.exists() and not path.is_file()):
        with tempfile.TemporaryFile() as spool:
            yield spool
            spool.seek(0)
            # A pipe or /dev/null must not be replaced.
            with path.open("wb") if path else nullcontext(sys.stdout.buffer) as device:
                shutil.copyfileobj(spool, device)
                device.flush()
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


def refuse_to_overwrite(output: Path | None, *inputs: Source) -> None:
    """Raise if `output` is one of `inputs` by any name: a link, standard input or its folder."""
    if not (output and output.is_file()):
        return
    for source in inputs:
        for path in files_in(source):
            with suppress(OSError):  # A missing input gets its own message later.
                found = os.fstat(sys.stdin.fileno()) if path == "-" else os.stat(path)
                if os.path.samestat(found, output.stat()):
                    raise InputError(f"{output} is also an input: choose another output file")
