"""An evaluation as one web page, which needs no network and runs no script, and as JSON."""

import json
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from oddwell.errors import InputError
from oddwell.evaluation.results import FIGURES, Evaluation, in_percent
from oddwell.rejection.methods import DEFAULT_METHOD
from oddwell.terms import REJECTIONS


def write_report(evaluation: Evaluation, folder: Path | str) -> Path:
    """Write report.html and figures.json into a folder, and return the page's path."""
    figures = evaluation.to_json()
    templates = Environment(
        loader=PackageLoader("oddwell.evaluation"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["percent"] = in_percent
    rounds = evaluation.unknown_by_round
    trained = [name for name in evaluation.images if any(name not in each for each in rounds)]
    html = templates.get_template("report.html").render(
        figures, titles=FIGURES, default=DEFAULT_METHOD, trained=trained, rejections=[*REJECTIONS]
    )
    page = Path(folder) / "report.html"
    try:
        page.parent.mkdir(parents=True, exist_ok=True)
        page.write_text(html, encoding="utf-8")
        page.with_name("figures.json").write_text(json.dumps(figures, indent=1), encoding="utf-8")
    except OSError as error:
        raise InputError(f"The report cannot be written to {folder}: {error.strerror}.") from error
    return page
