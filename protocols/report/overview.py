"""The report over several runs."""

from perceptlab.protocols.figures.maps import sweep_maps
from perceptlab.protocols.report.drawing import draw
from perceptlab.protocols.report.page import write_page
from perceptlab.protocols.report.summary import Summary
from perceptlab.protocols.report.words import distinct
from perceptlab.protocols.results.collection import Collection
from perceptlab.protocols.results.folder import RunFolder
from perceptlab.protocols.results.tables import CLAIM_COLUMNS, Row, write_rows


def write_overview(folder: RunFolder, collection: Collection, summaries: list[Summary]) -> None:
    names = list(collection.members[0].varied)
    # A varied name may be one of the fixed columns, such as a protocol's own parameter `n`.
    column = {n: f"varied_{n}" if n in CLAIM_COLUMNS[:2] + CLAIM_COLUMNS[4:] else n for n in names}
    rows: list[Row] = [
        row | {column[name]: value for name, value in summary.varied.items()}
        for summary in summaries
        for row in summary.claims
    ]
    maps = []
    if collection.is_sweep and rows:
        values = {column[n]: distinct(m.varied[n] for m in collection.members) for n in names}
        for figure in sweep_maps(values, rows):
            picture = draw(figure, rows, folder.figure_files(figure.name), folder.ledger)
            maps += [picture] if picture else []
    for member in collection.members:
        if member.error:
            varied = {column[name]: value for name, value in member.varied.items()}
            failed = {"passed": 0, "n": 0, "verdict": f"error: {member.error}"}
            rows.append({"protocol": member.protocol, **failed, **varied})
    collection.figures = [picture.name for picture in maps]
    folder.keep_figures(collection.figures)
    write_page(folder.ledger, collection.title, summaries, collection, maps)
    columns = distinct([*CLAIM_COLUMNS, *column.values()])
    write_rows(folder.ledger, "claims.csv", columns, rows)
    collection.save(folder)
