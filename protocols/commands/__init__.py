"""The command line. Heavy imports wait until a command runs."""

import io
import signal
import sys
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Context

from perceptlab import protocols
from perceptlab.protocols.commands.options import (
    OF_TABLES,
    assignments,
    keywords,
    option,
    shared,
    table_keywords,
)

if TYPE_CHECKING:
    from perceptlab.protocols.design.protocol import Protocol

app = typer.Typer(
    help="Models of perceptual learning and concept formation, on Brian2.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
POINTS_FAILED, INTERRUPTED = 1, 130


ProtocolName = Annotated[
    str, Argument(help="The experiment: a built-in name, a script, a table or a folder of tables.")
]
Folder = Annotated[Path, Argument(help="The folder that holds the results.")]


def _print_version(is_asked: bool) -> None:
    if is_asked:
        print("perceptlab", metadata.version("perceptlab"))
        raise typer.Exit


@app.callback()
def _before_a_command(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


@app.command()
@shared(without=["conditions", "circuit", "settings", "ink", *OF_TABLES])
def replicate(**options: Any) -> None:
    """Run the experiments of both papers, and write one report."""
    protocols.replicate(**keywords(options))


@app.command()
@shared()
def run(context: Context, protocol: ProtocolName, **options: Any) -> None:
    """Run one experiment with a cohort of simulated participants.

    Several kinds of neuron, as in --dynamics discrete,rate, are compared side by side.
    """
    source = context.obj or protocol
    if "," in (options["dynamics"] or ""):
        varied = {"dynamics": [name.strip() for name in options.pop("dynamics").split(",")]}
        if protocols.sweep(source, varied, figures=True, **keywords(options)).failures:
            raise typer.Exit(POINTS_FAILED)
    else:
        protocols.run(source, **keywords(options))


@app.command()
@shared(without=["conditions", "reading", *OF_TABLES])
def concept(
    samples: Annotated[list[str], Argument(help="The examples to learn: texts or image files.")],
    probes: Annotated[list[str] | None, option("--probe CUE")] = None,
    concepts: Annotated[int, option("--concepts N", least=1, most=32)] = 1,
    font: Annotated[Path | None, option("--font FILE")] = None,
    **options: Any,
) -> None:
    """Form a concept from your own samples, and cue it."""
    from perceptlab.protocols.paradigms.own_concept import own_concept_protocol

    protocols.run(own_concept_protocol(samples, probes or (), font, concepts), **keywords(options))


@app.command()
@shared()
def sweep(
    protocol: ProtocolName,
    vary: Annotated[list[str], option("--vary NAME=V1,V2")],
    figures: Annotated[bool, option("--figures")] = False,
    **options: Any,
) -> None:
    """Map under which values a protocol's claims hold."""
    varied = {
        name: [value.strip() for value in values.split(",") if value.strip()]
        for name, values in assignments("--vary", vary).items()
    }
    if protocols.sweep(protocol, varied, figures=figures, **keywords(options)).failures:
        raise typer.Exit(POINTS_FAILED)


@app.command()
@shared(without=OF_TABLES[1:])
def score(
    names: Annotated[
        list[str] | None,
        Argument(metavar="[PROTOCOL]...", help="Score only the effects of these protocols."),
    ] = None,
    **options: Any,
) -> None:
    """Run a circuit through every published effect, and say which it explains.

    Several, as in --circuit wholes,alcove, go on one scorecard.
    """
    card = protocols.score(protocols=names or (), **keywords(options))
    if "error" in set(card.effects["verdict"]):
        raise typer.Exit(POINTS_FAILED)


@app.command()
@shared(without=["participants", "keep", "conditions"])
def fit(
    table: Annotated[Path, Argument(help="A log of people's responses, or a folder of them.")],
    free: Annotated[list[str] | None, option("--free NAME=LOW:HIGH")] = None,
    folds: Annotated[int | None, option("--folds K")] = None,
    per_person: Annotated[bool, option("--per-person")] = False,
    by: Annotated[str | None, option("--by COLUMN")] = None,
    rivals: Annotated[str | None, option("--rivals A,B|none")] = None,
    starts: Annotated[int | None, option("--starts N")] = None,
    samples: Annotated[int | None, option("--samples N")] = None,
    recover: Annotated[bool, option("--recover")] = False,
    truth: Annotated[list[str] | None, option("--truth NAME=VALUE")] = None,
    **options: Any,
) -> None:
    """Fit a circuit and the standard models to people's responses."""
    options |= {"free": free, "folds": folds, "per_person": per_person, "starts": starts}
    options |= {"rivals": rivals, "samples": samples, "recover": recover, "by": by}
    protocols.fit(table, truth=assignments("--truth", truth), **keywords(options))


@app.command()
@shared(without=["participants", "keep", "conditions"])
def power(
    table: Annotated[Path, Argument(help="The planned trials. They need no responses.")],
    people: Annotated[str | None, option("--people N,N")] = None,
    repeats: Annotated[int | None, option("--repeats N")] = None,
    spread: Annotated[float | None, option("--spread S")] = None,
    truth: Annotated[list[str] | None, option("--truth [RIVAL.]NAME=VALUE")] = None,
    free: Annotated[list[str] | None, option("--free NAME=LOW:HIGH")] = None,
    rivals: Annotated[str | None, option("--rivals A,B|none")] = None,
    samples: Annotated[int | None, option("--samples N")] = None,
    **options: Any,
) -> None:
    """Find how many people a planned study needs.

    Each model simulates the study many times, and all models are fitted to every simulation.
    """
    options |= {"people": people, "repeats": repeats, "spread": spread}
    options |= {"free": free, "rivals": rivals, "samples": samples}
    protocols.power(table, truth=assignments("--truth", truth), **keywords(options))


@app.command()
@shared(only=[*OF_TABLES, "ink"])
def preview(
    file: Annotated[Path, Argument(help="An image, a trial table or log, or a folder of logs.")],
    size: Annotated[int, option("--size N")] = 15,
    field: Annotated[int | None, option("--field N")] = None,
    text: Annotated[bool, option("--text")] = False,
    out: Annotated[Path | None, option("--out FILE")] = None,
    **options: Any,
) -> None:
    """Show how a log is read, or what the retina gets from an image.

    For a log, it lists the columns taken, the people, the categories and the rows skipped.
    """
    from perceptlab.stimuli.folders import names_an_image

    if file.is_dir() or (file.suffix and not names_an_image(file.name)):
        from perceptlab.stimuli.tables.reading import read_log
        from perceptlab.stimuli.tables.summary import screen

        if field or text or out:
            raise typer.BadParameter("--field, --text and --out are for an image.")
        features = options["features"] or ()
        log = read_log(file, options["stimuli"], features=features, **table_keywords(options))
        print(screen(log))
    elif any(options[name] for name in OF_TABLES):
        raise typer.BadParameter("an image takes no options for a table.")
    else:
        from perceptlab.protocols.commands.showing import show_preview

        show_preview(file, size, field, options["ink"], text, out)


@app.command()
@shared(without=["out", "participants", "jobs", "keep", "force", "scheduler"])
def watch(
    protocol: ProtocolName = "infant",
    port: Annotated[int, option("--port N", least=0, most=65535)] = 0,
    no_browser: Annotated[bool, option("--no-browser")] = False,
    **options: Any,
) -> None:
    """Open a live view of one participant, in which to draw, teach, play and change."""
    from perceptlab.protocols.watching.server import watch_in_browser

    watch_in_browser(protocol, keywords(options), port, opens_browser=not no_browser)


@app.command()
def report(folder: Folder) -> None:
    """Rebuild the tables, figures and report from saved results."""
    protocols.rebuild_report(folder)


@app.command()
def export(folder: Folder) -> None:
    """Write a run's recordings as NWB and Neo files."""
    print(*protocols.export(folder), sep="\n")


@app.command()
def check(
    file: Annotated[Path, Argument(help="The Python file that defines what is tested.")],
    out: Annotated[Path, option("--out FOLDER")] = Path("results/check"),
) -> None:
    """Test your own rule, dynamics or circuit.

    Among other things, its results are compared with those of stock Brian2.
    """
    from perceptlab.protocols.commands.checking import check_file

    check_file(file, out)


@app.command("list")
def list_(
    name: Annotated[
        str | None, Argument(help="A built-in name, or your own script or trial table.")
    ] = None,
) -> None:
    """List the protocols, circuits, dynamics and rules.

    With a name, it shows the parameters of that one, each with its value and meaning.
    """
    from perceptlab.protocols.commands.listing import show_one, show_overview

    if name:
        show_one(name)
    else:
        show_overview()


def main(arguments: Sequence[str] | None = None, **how: Any) -> None:
    for stop_signal in (signal.SIGINT, signal.SIGTERM):  # a background job starts deaf to the first
        signal.signal(stop_signal, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # not every terminal has Chinese
    from perceptlab.protocols.cohorts.processes import collect_garbage_rarely

    collect_garbage_rarely()
    try:
        app(arguments, prog_name="perceptlab", **how)
    except SystemExit as stop:
        if stop.code == INTERRUPTED:
            remedy = "The same command, without --force, finishes the rest."
            print(f"\nInterrupted. {remedy}", file=sys.stderr)
        raise
    except OSError as error:
        print(f"Error: {error}. Once that is mended, repeat the command.", file=sys.stderr)
        sys.exit(2)
    except ValueError as error:
        from perceptlab.protocols.design.errors import BAD_INPUT

        if not isinstance(error, BAD_INPUT):
            raise
        print(f"Error: {error.args[0]}", file=sys.stderr)
        sys.exit(2)


def run_as_script(protocol: "Protocol") -> None:
    from perceptlab.circuits.neighbours import Neighbours
    from perceptlab.protocols.cohorts.loading import is_loading
    from perceptlab.protocols.design.command import Command

    if not is_loading.get():
        script = Path(sys.argv[0]).resolve()
        if script.is_file():
            protocol.neighbours = Neighbours(script)
            protocol.neighbours.take_from_python()
            protocol.command = Command(program=["python", sys.argv[0]])
        main(["run", protocol.name, *sys.argv[1:]], obj=protocol)
