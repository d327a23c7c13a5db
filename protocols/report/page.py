"""The self-contained HTML page."""

from collections.abc import Iterator, Sequence
from typing import Any

import jinja2

from perceptlab.protocols.report.drawing import Picture
from perceptlab.protocols.report.findings import findings_of
from perceptlab.protocols.report.glyphs import font_face
from perceptlab.protocols.report.methods import methods_of
from perceptlab.protocols.report.slider import Slider
from perceptlab.protocols.report.summary import Summary
from perceptlab.protocols.report.verdicts import by_protocol, main_run, share, shortfalls, verdicts
from perceptlab.protocols.report.words import distinct
from perceptlab.protocols.results.collection import Collection
from perceptlab.protocols.results.ledger import Ledger
from perceptlab.protocols.results.statistics import FAILS_UP_TO, HOLDS_FROM

MOST_SLIDERS = 6  # of several runs
TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("perceptlab.protocols.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
)
TEMPLATES.globals.update(verdicts=verdicts, share=share, shortfalls=shortfalls)
TEMPLATES.globals.update(holds_from=HOLDS_FROM, fails_up_to=FAILS_UP_TO)
TEMPLATES.filters["number"] = lambda value: "" if value != value else f"{value:.3g}"


def _sliders(
    runs: Sequence[Summary], collection: Collection | None
) -> Iterator[tuple[Summary, Slider]]:
    if not collection:
        yield from ((runs[0], slider) for slider in runs[0].sliders)
        return
    if not collection.is_sweep:  # one protocol of each paper leads
        mains = [main_run(own) for own in by_protocol(runs).values()]
        circuits = [run.header["circuit"] for run in mains]
        runs = [mains[at] for at in distinct([*map(circuits.index, circuits), *range(len(mains))])]
    yield from ((run, slider) for run in runs[:MOST_SLIDERS] for slider in run.sliders[:1])


def write_page(
    ledger: Ledger,
    title: str,
    summaries: Sequence[Summary],
    collection: Collection | None = None,
    maps: Sequence[Picture] = (),
) -> None:
    protocols, is_sweep = by_protocol(summaries), bool(collection and collection.is_sweep)

    def place(run: Summary) -> str:
        name = run.header["protocol"]
        return ", ".join([name] * (len(protocols) > 1) + [run.label] * (len(protocols[name]) > 1))

    shown = list(_sliders(summaries, collection))
    write_template(
        ledger,
        "report.html",
        title=title,
        found=findings_of(summaries, collection, maps),
        methods=methods_of(summaries, collection) if summaries else None,
        runs=summaries,
        protocols=protocols,
        place=place,
        is_sweep=is_sweep,
        maps=maps,
        sliders=[(place(run) if collection else own.condition, own) for run, own in shown],
        open_sliders=2 if collection else 1,
    )


def write_template(ledger: Ledger, template: str, **values: Any) -> None:
    page = TEMPLATES.get_template(template).render(**values)
    page = page.replace("/* glyphs */", font_face(page), 1)
    ledger.write(ledger.folder / "report.html", page.encode())
