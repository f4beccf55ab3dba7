from ..helpers import ROOT, python


def run(script, *arguments):
    """A benchmark, by its path. It must succeed."""
    result = python(ROOT / "benchmarks" / script, *arguments)
    assert result.code == 0, result.err
    return result


def rows_of(text):
    """A printed table, as {first cell: {column: cell}}."""
    lines = [line.split("|")[1:-1] for line in text.splitlines() if line.startswith("|")]
    header, _, *rows = ([cell.strip() for cell in line] for line in lines)
    return {name: dict(zip(header[1:], cells, strict=False)) for name, *cells in rows}


def table(script, *arguments):
    return rows_of(run(script, *arguments).out)
