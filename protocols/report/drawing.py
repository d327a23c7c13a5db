"""Gives a figure its canvas and style, and saves it."""

import io
import warnings
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import Any

from perceptlab.protocols.design.errors import BAD_INPUT, blamed_on
from perceptlab.protocols.figures.gallery import BUILT_IN
from perceptlab.protocols.figures.sheet import DPI, WIDTH, Sheet
from perceptlab.protocols.results.ledger import Ledger
from perceptlab.stimuli import label_font

COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555"]


Drawer = Callable[[Any, Any], None]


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
    drawer: Drawer,
    results: Any,
    files: Sequence[Path],
    ledger: Ledger | None,
    on_sheet: bool = False,
) -> str | None:
    """Returns what went wrong, if anything. A figure that is left empty is not saved."""
    made, problem, suffixes = {}, None, [path.suffix for path in files]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Mean of empty slice|All-NaN", RuntimeWarning)
        try:
            with blamed_on("Drawing"):
                made = (_on_sheet if on_sheet else _on_figure)(drawer, results, suffixes)
        except BAD_INPUT as error:
            problem = str(error.args[0])
    for path in files:
        if content := made.get(path.suffix):
            ledger.write(path, content) if ledger else path.write_bytes(content)
        elif ledger:
            ledger.remove([path])
    return problem


def _on_sheet(drawer: Drawer, results: Any, suffixes: Sequence[str]) -> dict[str, bytes]:
    drawer(results, sheet := Sheet())
    formats = {".png": sheet.png, ".svg": sheet.svg}
    return {suffix: formats[suffix]() for suffix in suffixes if all(sheet.size)}


class _OnFirstUse:
    """Stands for a figure, so that Matplotlib is not even imported for one that does not apply."""

    def __init__(self, stack: ExitStack) -> None:
        self._stack = stack
        self.made: Any = None

    def __getattr__(self, name: str) -> Any:
        return getattr(self.figure(), name)

    def figure(self) -> Any:
        if self.made is None:
            from matplotlib import rc_context
            from matplotlib.figure import Figure

            self._stack.enter_context(rc_context(_style()))
            self.made = Figure(figsize=(WIDTH / DPI, 3.4), dpi=DPI, layout="constrained")
        return self.made


def _on_figure(drawer: Drawer, results: Any, suffixes: Sequence[str]) -> dict[str, bytes]:
    with ExitStack() as stack:
        lazy = _OnFirstUse(stack)
        is_ours = any(drawer is figure.draw for figure in BUILT_IN.values())
        drawer(results, lazy if is_ours else lazy.figure())
        if (figure := lazy.made) is None or not figure.axes:
            return {}
        if layout := figure.get_layout_engine():
            layout.execute(figure)
            figure.set_layout_engine(None)  # laid out once for all formats
        rendered = {}
        for suffix in suffixes:
            with io.BytesIO() as file:
                figure.savefig(file, format=suffix[1:], metadata={"Date": None})
                rendered[suffix] = file.getvalue()
        return rendered
