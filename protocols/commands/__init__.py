"""The command line. Heavy imports wait until a command runs."""

import atexit
import gc
import io
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Context, Option

from perceptlab.protocols.commands import options as the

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


def _exit_by(failures: Sequence[str]) -> None:
    if failures:
        raise typer.Exit(POINTS_FAILED)


def _start_workers(context: Context, one_run: bool = False) -> None:
    """Ahead of the imports, unless a user's code may first set up something that they need."""
    from perceptlab.protocols.cohorts.pool import head_start

    given = context.params
    if not (given["scheduler"] or context.obj or ".py" in str(given).lower()):
        context.with_resource(
            head_start(given["jobs"], given["participants"] if one_run else None, one_run)
        )


@app.command()
def replicate(
    context: Context,
    out: the.Out = None,
    participants: the.Participants = None,
    seed: the.Seed = 0,
    jobs: the.Jobs = None,
    keep: the.Keep = "5",
    reading: the.Reading = None,
    dynamics: the.Dynamics = None,
    force: the.Force = False,
    scheduler: the.Scheduler = None,
) -> None:
    """Run both papers' experiments, readings and controls into one report."""
    _start_workers(context)
    from perceptlab.protocols.cohorts import replication

    replication.replicate(**the.chosen(context))


@app.command()
def run(
    context: Context,
    protocol: the.ProtocolName,
    out: the.Out = None,
    participants: the.Participants = None,
    seed: the.Seed = 0,
    jobs: the.Jobs = None,
    keep: the.Keep = "5",
    conditions: the.Conditions = None,
    reading: the.Reading = None,
    dynamics: the.Dynamics = None,
    circuit: the.CircuitName = None,
    settings: the.Settings = None,
    stimuli: the.Stimuli = None,
    columns: the.Columns = None,
    ink: the.Ink = None,
    force: the.Force = False,
    scheduler: the.Scheduler = None,
) -> None:
    """Run one protocol over a cohort. --dynamics A,B sets several side by side."""
    _start_workers(context, one_run="," not in (dynamics or ""))
    from perceptlab.protocols.cohorts import runs, sweeps

    options, source = the.chosen(context), context.obj or protocol
    if dynamics and "," in dynamics:
        varied = {"dynamics": options.pop("dynamics").split(",")}
        _exit_by(sweeps.sweep(source, varied, figures=True, **options).failures)
    else:
        runs.run(source, **options)


@app.command()
def concept(
    context: Context,
    samples: Annotated[list[str], Argument(help="Texts or image files.")],
    probe: Annotated[list[str] | None, Option(metavar="CUE", help="A cue; repeatable.")] = None,
    concepts: Annotated[
        int, Option(min=1, max=32, metavar="N", help="How many concepts the samples hold.")
    ] = 1,
    font: the.Font = None,
    out: the.Out = None,
    participants: the.Participants = None,
    seed: the.Seed = 0,
    jobs: the.Jobs = None,
    keep: the.Keep = "5",
    dynamics: the.Dynamics = None,
    circuit: the.CircuitName = None,
    settings: the.Settings = None,
    ink: the.Ink = None,
    force: the.Force = False,
    scheduler: the.Scheduler = None,
) -> None:
    """Form a concept from your own samples, and cue it."""
    _start_workers(context, one_run=True)
    from perceptlab.protocols.cohorts import runs
    from perceptlab.protocols.paradigms.own_concept import own_concept_protocol

    protocol = own_concept_protocol(samples, probe or (), font, concepts)
    runs.run(protocol, **the.chosen(context))


@app.command()
def sweep(
    context: Context,
    protocol: the.ProtocolName,
    vary: Annotated[list[str], Option(metavar="NAME=V1,V2", help="Values to try; repeatable.")],
    out: the.Out = None,
    participants: the.Participants = None,
    seed: the.Seed = 0,
    jobs: the.Jobs = None,
    keep: the.Keep = "5",
    conditions: the.Conditions = None,
    reading: the.Reading = None,
    dynamics: the.Dynamics = None,
    circuit: the.CircuitName = None,
    settings: the.Settings = None,
    stimuli: the.Stimuli = None,
    columns: the.Columns = None,
    ink: the.Ink = None,
    force: the.Force = False,
    scheduler: the.Scheduler = None,
    figures: Annotated[bool, Option("--figures", help="Draw each point's own figures.")] = False,
) -> None:
    """Map where a protocol's claims hold, over parameters, readings, dynamics or rules."""
    _start_workers(context)
    from perceptlab.protocols.cohorts import sweeps

    varied = {
        name: [value.strip() for value in values.split(",") if value.strip()]
        for name, values in the.assignments("--vary", vary).items()
    }
    _exit_by(sweeps.sweep(protocol, varied, figures=figures, **the.chosen(context)).failures)


@app.command()
def fit(
    context: Context,
    table: Annotated[Path, Argument(help="A log with responses, or a folder of them.")],
    free: Annotated[
        list[str] | None, Option(metavar="NAME=LOW:HIGH", help="A parameter to fit; repeatable.")
    ] = None,
    folds: Annotated[
        int | None, Option(metavar="K", help="Groups held out in turn [default: 5].")
    ] = None,
    per_person: Annotated[bool, Option("--per-person", help="Fit each person apart.")] = False,
    features: Annotated[
        str | None, Option(metavar="A,B", help="Columns for the rivals [default: pixels].")
    ] = None,
    rivals: Annotated[
        str | None, Option(metavar="A,B|none", help="guessing, prototype, exemplar, alcove.")
    ] = None,
    starts: Annotated[
        int | None, Option(metavar="N", help="Starts of the search [default: 3].")
    ] = None,
    samples: Annotated[
        int | None, Option(metavar="N", help="Runs of a random circuit [default: 8].")
    ] = None,
    recover: Annotated[
        bool, Option("--recover", help="Simulate each fitted model, and fit again.")
    ] = False,
    truth: Annotated[
        list[str] | None,
        Option(metavar="NAME=VALUE", help="Fit responses simulated with this value."),
    ] = None,
    out: the.Out = None,
    seed: the.Seed = 0,
    jobs: the.Jobs = None,
    reading: the.Reading = None,
    dynamics: the.Dynamics = None,
    circuit: the.CircuitName = None,
    settings: the.Settings = None,
    stimuli: the.Stimuli = None,
    columns: the.Columns = None,
    ink: the.Ink = None,
    force: the.Force = False,
    scheduler: the.Scheduler = None,
) -> None:
    """Fit a circuit and the standard models to people's responses, and compare them."""
    from perceptlab.protocols.fitting import fits

    own = "free", "folds", "per_person", "features", "rivals", "starts", "samples", "recover"
    fits.fit(table, truth=the.assignments("--truth", truth), **the.chosen(context, *own))


@app.command()
def preview(
    image: Annotated[Path, Argument(help="An image file.")],
    size: Annotated[int, Option(help="Side of the retina.")] = 15,
    field: Annotated[int | None, Option(help="Side of a field, for the grid.")] = None,
    text: Annotated[bool, Option("--text", help="Print bare rows of # and . instead.")] = False,
    out: Annotated[Path | None, Option(metavar="FILE", help="Also save a PNG or SVG.")] = None,
    ink: the.Ink = None,
) -> None:
    """Show what the retina gets from an image, with the grid of receptive fields."""
    from perceptlab.protocols.commands.showing import show_preview

    show_preview(image, size, field, ink, text, out)


@app.command()
def report(folder: Annotated[Path, Argument(help="A results folder.")]) -> None:
    """Rebuild the tables, figures and report from saved results."""
    from perceptlab.protocols.cohorts.rebuilding import rebuild_report

    rebuild_report(folder)


@app.command()
def export(folder: Annotated[Path, Argument(help="The results folder of a run.")]) -> None:
    """Write a run's recordings as NWB and Neo files."""
    from perceptlab.protocols.results.export import export

    print(*export(folder), sep="\n")


@app.command()
def check(
    file: Annotated[Path, Argument(help="Defines rules, dynamics or circuits.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="For the plot of a cell.")] = Path(
        "results/check"
    ),
) -> None:
    """Test your own rule, dynamics or circuit, also against stock Brian2."""
    from perceptlab.protocols.commands.checking import check_file

    check_file(file, out)


@app.command("list")
def list_(protocol: Annotated[str | None, Argument(help="Only this protocol.")] = None) -> None:
    """List protocols, conditions, readings, dynamics, rules and parameters."""
    from perceptlab.protocols.commands.listing import show_everything, show_protocol

    show_protocol(protocol) if protocol else show_everything()


def main(arguments: Sequence[str] | None = None, **how: Any) -> None:
    for stop_signal in (signal.SIGINT, signal.SIGTERM):  # a background job starts deaf to the first
        signal.signal(stop_signal, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # not every terminal has Chinese
    # At its usual pace, the collector takes a fifth of the time to start, and as long to stop.
    gc.set_threshold(1_000_000)
    atexit.register(gc.freeze)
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
    from perceptlab.protocols.cohorts.loading import is_loading
    from perceptlab.protocols.design.command import Command
    from perceptlab.protocols.design.neighbours import Neighbours

    if not is_loading.get():
        if (script := Path(sys.argv[0]).resolve()).is_file():
            protocol.neighbours = Neighbours(script)
            protocol.neighbours.adopt_imported()
            protocol.command = Command(program=["python", sys.argv[0]])
        main(["run", protocol.name, *sys.argv[1:]], obj=protocol)
