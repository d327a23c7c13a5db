"""Gives a figure its canvas and style, and saves it."""

import io
import warnings
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from perceptlab.protocols.design.errors import BAD_INPUT, blamed_on
from perceptlab.protocols.results.ledger import Ledger
from perceptlab.stimuli import label_font

COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555"]


@cache
def _style() -> dict[Any, Any]:
    from matplotlib import font_manager

    font_manager.fontManager.addfont(label_font())
    return {
        "font.family": ["DejaVu Sans", font_manager.FontProperties(fname=label_font()).get_name()],
        "font.size": 9,
        "text.parse_math": False,  # a label with $ signs is still text
        "text.usetex": False,
        "axes.prop_cycle": f"cycler(color={COLOURS})",
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.titlesize": 9,
        "legend.frameon": False,
        "image.interpolation": "none",
        "svg.hashsalt": "perceptlab",
    }


def draw(
    drawer: Callable[[Any, Any], None], results: Any, files: Sequence[Path], ledger: Ledger | None
) -> str | None:
    """Returns what went wrong, if anything. A figure that is left empty is not saved."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    with rc_context(_style()), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Mean of empty slice|All-NaN", RuntimeWarning)
        figure = Figure(figsize=(7.5, 3.4), dpi=130, layout="constrained")
        try:
            with blamed_on("Drawing"):
                drawer(results, figure)
                rendered = _rendered(figure, files) if figure.axes else {}
        except BAD_INPUT as error:
            if ledger:
                ledger.remove(files)
            return str(error.args[0])
    if ledger:
        ledger.remove(set(files) - rendered.keys())
    for path, content in rendered.items():
        ledger.write(path, content) if ledger else path.write_bytes(content)
    return None


def _rendered(figure: Any, files: Sequence[Path]) -> dict[Path, bytes]:
    if layout := figure.get_layout_engine():
        layout.execute(figure)
        figure.set_layout_engine(None)  # laid out once for all formats
    rendered = {}
    for path in files:
        with io.BytesIO() as file:
            figure.savefig(file, format=path.suffix[1:], metadata={"Date": None})
            rendered[path] = file.getvalue()
    return rendered
