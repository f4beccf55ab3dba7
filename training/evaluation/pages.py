"""HTML pages that need no other file. A report's template extends page.html."""

import base64
import io
from datetime import date
from pathlib import Path
from typing import Any

import jinja2
from matplotlib.figure import Figure

from runtime.commands.whole_file import whole_file


def as_base64(figure: Figure) -> str:
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=200, transparent=True)
    return base64.b64encode(image.getvalue()).decode()


_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
)
_TEMPLATES.filters["as_base64"] = as_base64


def write_page(folder: Path, template: str, name: str = "index.html", /, **values: Any) -> Path:
    page = _TEMPLATES.get_template(template).render(values, today=date.today())
    folder.mkdir(parents=True, exist_ok=True)
    with whole_file(path := folder / name) as file:
        file.write(page.encode(errors="xmlcharrefreplace"))
    return path
