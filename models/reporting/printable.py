"""A report as one printable HTML file."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from roadice.models.reporting.document import build_document
from roadice.models.reporting.report import Report
from roadice.models.reporting.wording import ReportLanguage

_TEMPLATES = Environment(
    loader=PackageLoader("roadice.models.reporting"), autoescape=True, undefined=StrictUndefined, trim_blocks=True
)


def render_html(report: Report, language: ReportLanguage) -> bytes:
    """Render a report for A4 paper in landscape.

    Parameters
    ----------
    report : Report
    language : ReportLanguage

    Returns
    -------
    bytes
        An HTML document in UTF-8, which has no script and refers to no other file.
    """
    return _TEMPLATES.get_template("report.html").render(document=build_document(report, language)).encode()
