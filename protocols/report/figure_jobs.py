"""One figure of a run as a unit of work. It writes nothing, and so may run in any process."""

from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from perceptlab.protocols.design.protocol import Illustration
from perceptlab.protocols.report.drawing import Drawn, render
from perceptlab.protocols.results.reading import Results

SUFFIXES = ".png", ".svg"


class FigureJob(NamedTuple):
    """Call it once the result files are whole, and give what it returns to `write_report`."""

    folder: Path
    figure: Illustration

    def __call__(self) -> Drawn:
        with closing(Results(self.folder)) as results:
            return render(self.figure.draw, results, SUFFIXES, self.figure.on_sheet)


def figure_jobs(folder: Path, figures: Mapping[str, Illustration]) -> dict[str, FigureJob]:
    return {name: FigureJob(folder, figure) for name, figure in figures.items()}
