"""Gives a figure its canvas and style, and saves it."""

import io
import warnings
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from matplotlib import font_manager, rc_context
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatter, LogFormatterMathtext

from perceptlab.protocols.design.errors import BAD_INPUT, blamed_on
from perceptlab.protocols.design.protocol import Illustration
from perceptlab.protocols.figures.sheet import DPI, WIDTH, Sheet, embedded
from perceptlab.protocols.results.ledger import Ledger
from perceptlab.stimuli import label_font

COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555"]
PNG_WIDTH = slice(16, 20)  # in the file's header


class Picture(NamedTuple):
    """A figure as it was saved, or the `problem` that kept it from being drawn."""

    name: str
    caption: str
    path: Path
    problem: str | None = None

    def embedded(self) -> tuple[str, int]:
        """Its address in a page, and its width."""
        content = self.path.read_bytes()
        return embedded(content), int.from_bytes(content[PNG_WIDTH])


def draw(
    figure: Illustration, results: object, files: Sequence[Path], ledger: Ledger
) -> Picture | None:
    """Save a figure in the formats of these `files`. One that is left empty gives no picture."""
    render, problem = _on_sheet if figure.on_sheet else _on_figure, None
    try:
        with warnings.catch_warnings(), blamed_on("Drawing"):
            warnings.filterwarnings("ignore", "Mean of empty slice|All-NaN", RuntimeWarning)
            contents = render(figure, results, files)
    except BAD_INPUT as error:
        contents, problem = {}, str(error.args[0])
    ledger.remove(path for path in files if path not in contents)
    for path, content in contents.items():
        ledger.write(path, content)
    return Picture(figure.name, figure.caption, files[0], problem) if contents or problem else None


def _on_sheet(figure: Illustration, results: object, files: Sequence[Path]) -> dict[Path, bytes]:
    sheet = Sheet()
    figure.draw(results, sheet)
    return {path: sheet.encoded(path.suffix) for path in files if all(sheet.size)}


def _on_figure(figure: Illustration, results: object, files: Sequence[Path]) -> dict[Path, bytes]:
    with rc_context(_style()):
        canvas = Figure(figsize=(WIDTH / DPI, 3.4), dpi=DPI, layout="constrained")
        figure.draw(results, canvas)
        if not canvas.axes:
            return {}
        for axes in canvas.axes:
            _plain_numbers(axes.xaxis)
            _plain_numbers(axes.yaxis)
        layout = canvas.get_layout_engine()
        if layout:
            layout.execute(canvas)
            canvas.set_layout_engine(None)  # laid out once for all formats
        buffers = {path: io.BytesIO() for path in files}
        for path, buffer in buffers.items():
            canvas.savefig(buffer, format=path.suffix[1:], metadata={"Date": None})
        return {path: buffer.getvalue() for path, buffer in buffers.items()}


def _plain_numbers(axis: Axis) -> None:
    """A logarithmic axis would write its numbers as formulas, which our style leaves as text."""
    if isinstance(axis.get_major_formatter(), LogFormatterMathtext):
        axis.set_major_formatter("{x:g}")
    if isinstance(axis.get_minor_formatter(), LogFormatterMathtext):
        axis.set_minor_formatter(LogFormatter())


@cache
def _style() -> dict[Any, Any]:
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
