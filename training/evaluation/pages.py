"""HTML pages that need no other file."""

import base64
import io
from pathlib import Path
from typing import Any

import jinja2
from matplotlib.figure import Figure

from runtime.files.whole_file import whole_file

_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
)


def write_page(folder: Path, template: str, **values: Any) -> Path:
    page = _TEMPLATES.get_template(template).render(values)
    folder.mkdir(parents=True, exist_ok=True)
    with whole_file(path := folder / "index.html") as file:
        file.write(page.encode(errors="xmlcharrefreplace"))
    return path


def as_base64(figure: Figure) -> str:
    image = io.BytesIO()
    figure.savefig(image, format="png")
    return base64.b64encode(image.getvalue()).decode()
