"""The self-contained HTML page."""

import base64
import io
import re
from collections.abc import Sequence
from functools import cache
from typing import Any

from perceptlab.protocols.figures.sheet import CHINESE
from perceptlab.protocols.report.findings import findings_of
from perceptlab.protocols.report.methods import methods_of
from perceptlab.protocols.report.slider import Slider
from perceptlab.protocols.report.summary import Picture, Summary
from perceptlab.protocols.report.verdicts import by_protocol, main_run, share, shortfalls, verdicts
from perceptlab.protocols.report.words import distinct
from perceptlab.protocols.results.collection import Collection
from perceptlab.protocols.results.ledger import Ledger
from perceptlab.protocols.results.statistics import FAILS_UP_TO, HOLDS_FROM
from perceptlab.stimuli import label_font

MOST_SLIDERS = 6  # of a sweep


@cache
def _template(name: str) -> Any:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("perceptlab.protocols.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    environment.globals.update(verdicts=verdicts, share=share, shortfalls=shortfalls)
    environment.filters["number"] = lambda value: "" if value != value else f"{value:.3g}"
    return environment.get_template(name)


def _font_face(page: str) -> str:
    """The page's Chinese characters as an embedded font, for machines that have none."""
    return _subset("".join(sorted(set(re.findall(f"[{CHINESE}]", page)))))


@cache
def _subset(characters: str) -> str:
    if not characters:
        return ""
    from fontTools import subset, ttLib

    with ttLib.TTFont(label_font(), recalcTimestamp=False) as font, io.BytesIO() as file:
        subsetter = subset.Subsetter(subset.Options(name_IDs=["*"]))  # keeps the licence
        subsetter.populate(text=characters)
        subsetter.subset(font)
        font.save(file)
        data = base64.b64encode(file.getvalue()).decode()
    return f'@font-face {{ font-family: "Report Glyphs"; src: url(data:font/otf;base64,{data}); }}'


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

    sliders: list[tuple[str, Slider]] = []
    if not collection:
        sliders = [(each.condition, each) for each in summaries[0].sliders]
    else:
        runs = summaries[:MOST_SLIDERS] if is_sweep else map(main_run, protocols.values())
        sliders = [(place(run), each) for run in runs for each in run.sliders[:1]]
    circuits = [run.header["circuit"] for run in map(main_run, protocols.values())]
    if collection and not is_sweep and len(sliders) == len(circuits):  # one of each paper leads
        sliders = [
            sliders[at] for at in distinct([*map(circuits.index, circuits), *range(len(sliders))])
        ]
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
        sliders=sliders,
        open_sliders=2 if collection else 1,
        holds_from=HOLDS_FROM,
        fails_up_to=FAILS_UP_TO,
    )


def write_template(ledger: Ledger, template: str, **values: Any) -> None:
    page = _template(template).render(**values)
    page = page.replace("/* glyphs */", _font_face(page), 1)
    ledger.write(ledger.folder / "report.html", page.encode())
