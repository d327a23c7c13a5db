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
from perceptlab.protocols.commands.options import Ink, assignments, keywords, option, shared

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
    str,
    Argument(
        help="The experiment: a name that `perceptlab list` shows, a Python script, a trial table "
        "or a folder of tables."
    ),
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
@shared(without=["conditions", "circuit", "settings", "stimuli", "columns", "ink"])
def replicate(context: Context, **options: Any) -> None:
    """Run the experiments of both papers, and write one report."""
    protocols.replicate(**keywords(options))


@app.command()
@shared()
def run(context: Context, protocol: ProtocolName, **options: Any) -> None:
    """Run one experiment with a cohort of simulated participants.

    Several kinds of neuron, as in --dynamics discrete,rate, are compared side by side.
    """
    is_a_sweep = "," in (options["dynamics"] or "")
    source = context.obj or protocol
    if is_a_sweep:
        varied = {"dynamics": options.pop("dynamics").split(",")}
        if protocols.sweep(source, varied, figures=True, **keywords(options)).failures:
            raise typer.Exit(POINTS_FAILED)
    else:
        protocols.run(source, **keywords(options))


@app.command()
@shared(without=["conditions", "reading", "stimuli", "columns"])
def concept(
    context: Context,
    samples: Annotated[list[str], Argument(help="The examples to learn: texts or image files.")],
    probes: Annotated[
        list[str] | None,
        option(
            "--probe CUE",
            "Test what this text or image recalls. Repeat the option for several. By default "
            "the samples are tested.",
        ),
    ] = None,
    concepts: Annotated[
        int, option("--concepts N", "How many concepts the samples hold.", min=1, max=32)
    ] = 1,
    font: Annotated[
        Path | None, option("--font FILE", "Draw the texts in this font, and not in Unifont.")
    ] = None,
    **options: Any,
) -> None:
    """Form a concept from your own samples, and cue it."""
    from perceptlab.protocols.paradigms.own_concept import own_concept_protocol

    protocols.run(own_concept_protocol(samples, probes or (), font, concepts), **keywords(options))


@app.command()
@shared()
def sweep(
    context: Context,
    protocol: ProtocolName,
    vary: Annotated[
        list[str],
        option(
            "--vary NAME=V1,V2",
            "Try these values of a parameter, reading, dynamics or rule. Repeat the option to "
            "try every combination of several.",
        ),
    ],
    figures: Annotated[
        bool, option("--figures", "Also draw the protocol's own figures for each combination.")
    ] = False,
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
@shared(without=["participants", "keep", "conditions"])
def fit(
    table: Annotated[
        Path, Argument(help="A trial table or log with people's responses, or a folder of them.")
    ],
    free: Annotated[
        list[str] | None,
        option(
            "--free NAME=LOW:HIGH",
            "Fit this parameter of the circuit, within this range. Repeat the option for "
            "several. By default the circuit's usual ones are fitted.",
        ),
    ] = None,
    folds: Annotated[
        int | None,
        option(
            "--folds K",
            "Split the people into K groups, and predict each from a fit to the others. The "
            "default is 5, and 1 holds out nobody.",
        ),
    ] = None,
    per_person: Annotated[
        bool, option("--per-person", "Fit values for each person, and not one set for all.")
    ] = False,
    features: Annotated[
        str | None,
        option(
            "--features A,B",
            "The table's columns that describe a stimulus to the standard models. By default "
            "they get its pixels.",
        ),
    ] = None,
    rivals: Annotated[
        str | None,
        option(
            "--rivals A,B|none",
            "Which standard models the circuit is compared with. By default all are: guessing, "
            "prototype, exemplar and alcove.",
        ),
    ] = None,
    starts: Annotated[
        int | None,
        option(
            "--starts N",
            "How many starting points the search tries. More are slower, and less likely to "
            "miss the best fit. The default is 3.",
        ),
    ] = None,
    samples: Annotated[
        int | None,
        option(
            "--samples N",
            "How many runs are averaged, if the circuit has random weights or noise. The "
            "default is 8.",
        ),
    ] = None,
    recover: Annotated[
        bool,
        option(
            "--recover",
            "Check that the models can be told apart: simulate responses from each fitted "
            "model, and fit all models to those.",
        ),
    ] = False,
    truth: Annotated[
        list[str] | None,
        option(
            "--truth NAME=VALUE",
            "Check that a value can be recovered: fit responses that the circuit gives with it, "
            "in place of people's. Repeat the option for several.",
        ),
    ] = None,
    **options: Any,
) -> None:
    """Fit a circuit and the standard models to people's responses."""
    options |= {"free": free, "folds": folds, "per_person": per_person, "starts": starts}
    options |= {"features": features, "rivals": rivals, "samples": samples, "recover": recover}
    protocols.fit(table, truth=assignments("--truth", truth), **keywords(options))


@app.command()
def preview(
    image: Annotated[Path, Argument(help="The image file to look at.")],
    size: Annotated[int, option("--size N", "The side of the retina, in pixels.")] = 15,
    field: Annotated[
        int | None,
        option("--field N", "The side of a receptive field, in pixels, for the grid lines."),
    ] = None,
    text: Annotated[bool, option("--text", "Print bare rows of # and . without a grid.")] = False,
    out: Annotated[
        Path | None, option("--out FILE", "Also save the picture in this PNG or SVG file.")
    ] = None,
    ink: Ink = None,
) -> None:
    """Show what the retina gets from an image, field by field."""
    from perceptlab.protocols.commands.showing import show_preview

    show_preview(image, size, field, ink, text, out)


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
    file: Annotated[
        Path, Argument(help="The Python file that defines your rules, dynamics or circuits.")
    ],
    out: Annotated[
        Path, option("--out DIR", "Save the plot of a spiking cell's firing rate in this folder.")
    ] = Path("results/check"),
) -> None:
    """Test your own rule, dynamics or circuit.

    Among other things, its results are compared with those of stock Brian2.
    """
    from perceptlab.protocols.commands.checking import check_file

    check_file(file, out)


@app.command("list")
def list_(
    name: Annotated[
        str | None,
        Argument(
            help="Show the parameters of this protocol, circuit, dynamics or rule. A protocol "
            "may also be your script or trial table."
        ),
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
            print(
                "\nInterrupted. The same command, without --force, finishes the rest.",
                file=sys.stderr,
            )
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
        if (script := Path(sys.argv[0]).resolve()).is_file():
            protocol.neighbours = Neighbours(script)
            protocol.neighbours.take_from_python()
            protocol.command = Command(program=["python", sys.argv[0]])
        main(["run", protocol.name, *sys.argv[1:]], obj=protocol)
