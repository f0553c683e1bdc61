"""The figure of a plot that is given no axes. Importing this loads matplotlib."""

from matplotlib.figure import Figure

from workbench.views.figures import svg_of

_INK = (
    "<style>svg { color: #1c2128 }"
    " @media (prefers-color-scheme: dark) { svg { color: #e2e6ea } }</style>"
)


class ThemedFigure(Figure):
    """A notebook shows it in its own theme. What `savefig` writes is as usual."""

    def _repr_svg_(self) -> str:
        return svg_of(self).replace("</svg>", f"{_INK}</svg>")
