"""Self-contained HTML pages with plots, which the commands that work on files write."""

from typing import Any

from jinja2 import Environment, PackageLoader
from plotly.offline import get_plotlyjs

INK, BLUE, ALERT = "#22272b", "#1f5f99", "#b3541e"


def figure_html(figure: Any, height: int, **layout: object) -> str:
    """Return a Plotly figure as a part of a page."""
    margin = {"l": 60, "r": 15, "t": 30, "b": 50}
    figure.update_layout(template="simple_white", height=height, margin=margin, font={"color": INK}, **layout)
    figure.update_layout(legend={"orientation": "h", "y": 1.02, "yanchor": "bottom"})
    return str(
        figure.to_html(full_html=False, include_plotlyjs=False, config={"displayModeBar": False, "responsive": True})
    )


def render_page(template: str, **values: object) -> str:
    """Fill in a template that extends base.html. Its name is its path in this package."""
    environment = Environment(loader=PackageLoader("softassay", "."), autoescape=True)
    return environment.get_template(template).render(plotly=get_plotlyjs(), **values)
