import re
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from typer.main import get_command

from perceptlab.circuits.catalogue import by_name
from perceptlab.circuits.parameters import Parameters
from perceptlab.protocols import ProtocolError
from perceptlab.protocols.cohorts.loading import BUILT_IN, load_protocol
from perceptlab.protocols.commands import app
from perceptlab.protocols.design.options import Options
from perceptlab.protocols.design.plan import plan
from perceptlab.stimuli import paper_set, read_image, text

pytestmark = pytest.mark.usefixtures("no_figures")
INPUTS = Path(__file__).parents[1] / "stimuli" / "inputs"
FEW = "--participants", 2, "--jobs", 1, "--out", "out"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run infnat", "Did you mean 'infant'"),
        ("run nothing.py", "no file nothing.py"),
        ("run infant --set etta=1", "Did you mean 'eta'"),
        ("run infant --set eta", "NAME=VALUE"),
        ("run infant --set field=4", "do not tile"),
        ("run infant --set horizontal.decay=-1", "decay=-1"),
        ("run infant --set pretraining.cycles=many", "whole number"),
        ("run infant --set pretraining.cycles=99999999999", "limit"),
        ("run infant --set after.cut=vertical", "projection"),
        ("run infant --set after.record=3", "cannot record 3"),
        ("run infant --set after.signals=volts", "voltages"),
        ("run infant --set size=4000", "GB"),
        ("run six-types --set size=4096", "Set a smaller size"),
        ("run infant --set outputs=3", "follows from the stimuli"),
        ("run infant --set eta=1 --condition no-horizontal", "fix eta"),
        ("run infant --condition pac", "pacman"),
        ("run infant --reading liberal", "Did you mean 'literal'"),
        ("run infant --dynamics spikes", "Did you mean 'spiking'"),
        ("run infant --participants 0", "participants=0"),
        ("run infant --keep some", "keep=some"),
        ("run infant --stimuli nowhere", "nowhere"),
        ("run infant --set horizontal=pair-stdp", "acts on spikes"),
        ("run horse --set samples=白马,黑牛", "no character in common"),
        ("run many-concepts --dynamics spiking", "no spiking form"),
        ("sweep infant --vary etta=1,2", "Did you mean 'eta'"),
        ("sweep infant --vary eta=1 --set eta=2", "both set and varied"),
        ("concept 白牛 红色牛", "differ in length"),
        ("concept 白牛 黑牛 --probe 🐂牛", "🐂"),
        ("concept a.png b.png", "a.png"),
        (f"concept {'马' * 200} {'牛' * 200}", "GB"),
        ("list spikng", "Did you mean 'spiking'"),
        ("report .", "no perceptlab results"),
        ("preview none.png", "none.png"),
    ],
    ids=lambda value: value[:50],
)
def test_bad_input_gets_one_message_before_any_work(arguments, message, perceptlab, tmp_path):
    ran = perceptlab(*arguments.split())
    assert ran.status == 2 and message in ran.err
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("flag", "answer"),
    [("--help", "replicate"), ("--version", f"perceptlab {version('perceptlab')}")],
)
def test_help_and_version_import_nothing_heavy(flag, answer):
    script = "from perceptlab.protocols.commands import main; main()"
    command = [sys.executable, "-X", "importtime", "-c", script, flag]
    ran = subprocess.run(command, capture_output=True, text=True)
    assert ran.returncode == 0 and answer in ran.stdout
    assert "typer" in ran.stderr and "numpy" not in ran.stderr


def test_every_option_is_explained_in_a_sentence():
    for command in get_command(app).commands.values():
        for option in command.params:
            assert re.fullmatch(r"[A-Z]\w*( \S+){4,}\.", option.help), option.name


def test_list_has_one_line_for_each_name(perceptlab):
    lines = perceptlab("list").out.splitlines()
    names = [line.split()[0] for line in lines if line.startswith(" ")]
    assert sorted(names) == sorted([*BUILT_IN, *by_name(Parameters)])
    assert len(lines) < 80


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("horse", "24-samples recalls-novel theta=30 novel=蓝马 never learning.draws=150"),
        ("infant", "horizontal.decay=0.009 literal density=1 PHASE.silence=0 PHASE.record"),
        ("habituation", "test.glance=0.5 habituation.window=3"),
        (INPUTS / "trials.csv", "wholes=16 trials"),
        ("search", "deadline=200 gated"),
        ("adex", "dynamics.gain=6 DeltaT dynamics.cell_spread.NAME density=1"),
        ("triplet-stdp", "tau_x=101"),
        ("parts-to-concepts", "beats-pixels units=32 units=8"),  # a protocol, and a circuit
    ],
)
def test_list_shows_the_parameters_of_one(name, shown, perceptlab):
    listed = perceptlab("list", name).out
    assert [word for word in shown.split() if word not in listed] == []


@pytest.mark.parametrize("name", BUILT_IN)
def test_the_parameters_of_a_built_in_protocol_have_meanings(name):
    protocol = load_protocol(name)
    assert protocol.meanings.keys() == protocol.parameters.keys()


def test_a_protocol_runs_as_a_script_and_is_the_same_experiment(perceptlab, tmp_path):
    from perceptlab.protocols import three

    script = subprocess.run(
        [sys.executable, three.__file__, "--participants", "2", "--out", "out"],
        cwd=tmp_path,
        capture_output=True,
    )
    assert script.returncode == 0, script.stderr
    assert perceptlab("run", "three", "--participants", 3, "--jobs", 1, "--out", "out").status == 0


def test_preview(perceptlab):
    expected = read_image(paper_set("infant") / "pacman.pbm").as_text()
    assert (
        perceptlab("preview", INPUTS / "phone-rotated.jpg", "--size", 15, "--text").out
        == expected + "\n"
    )
    assert perceptlab("preview", INPUTS / "plain.png").out.count("+") == 4


def test_own_stimuli_need_to_serve_only_some_conditions():
    protocol, folder = load_protocol("parts-to-concepts"), paper_set("categories")
    plans = plan(protocol, Options(stimuli=folder))
    assert plans["main"].categories[:2] == ("A", "B") and len(plans["digits"].categories) == 10
    with pytest.raises(ProtocolError, match="reads no stimulus folder"):
        plan(protocol, Options(stimuli=folder, conditions="digits"))


def test_own_stimuli_replace_the_shipped_ones(perceptlab, tmp_path):
    (own := tmp_path / "my 图").mkdir()
    for path in paper_set("categories").iterdir():
        type(image := read_image(path))(image.name, image.pixels.T).save(own / f"{path.stem}.png")
    assert (
        perceptlab("run", "categories", "--stimuli", own, "--condition", "ab-cd", *FEW).status == 0
    )
    shown = xr.load_dataset("out/ab-cd.nc")["image"].sel(stimulus="A")
    np.testing.assert_array_equal(shown, read_image(paper_set("categories") / "A.pbm").pixels.T)


@pytest.mark.parametrize("table", ["trials.csv", "trials-excel.csv", "trials-titled.csv"])
def test_trial_tables_run_in_order(table, perceptlab):
    assert perceptlab("run", INPUTS / table, *FEW).status == 0
    data = xr.load_dataset("out/main.nc")
    assert "".join(data["stimulus"].values[data["shown"][0]]) == "ACBD" and data["learning"].all()
    assert list(data["output"].values[data["teacher"][0].values.argmax(axis=1)]) == [
        "NA",
        "马",
        "NA",
        "马",
    ]


def test_a_table_with_phases_repeats_and_other_columns(perceptlab, tmp_path):
    for name in "ABCD":
        shutil.copy(INPUTS / f"{name}.png", tmp_path)
    rows = [
        f"{name}.png,{label},study,yes,2,=x{n},t"
        for n in range(40)
        for name, label in zip("ABC", "xyz", strict=True)
    ]
    rows += ["A.png,x,test,no,1,007,t", "D.png,,test,no,1,,t", "B.png,,study,yes,1,,t"]
    Path("trials.csv").write_text(
        "\n".join(["stimulus,category,phase,learn,repeats,Note,trial", *rows])
    )
    assert perceptlab("run", "trials.csv", *FEW, "--reading", "gated").status == 0
    trials = pd.read_csv("out/trials.csv", dtype=str, keep_default_na=False).query(
        "participant == '1'"
    )
    assert len(trials) == 243 and set(trials["own_trial"]) == {"t"}
    last = trials[["phase", "stimulus", "learn", "Note", "correct"]].values[-4:].tolist()
    assert last == [
        ["study", "C", "1", "'=x39", "1"],
        ["test", "A", "0", "007", "1"],
        ["test", "D", "0", "", ""],
        ["study", "B", "1", "", ""],
    ]
    output = xr.load_dataset("out/main.nc")["w_output"][0]
    assert output[1].any() and (output[1] == output[-1]).all()

    ran = perceptlab("run", "trials.csv", "--out", ".", "--force")
    assert ran.status == 2 and "would replace" in ran.err


@pytest.mark.parametrize(
    ("samples", "probe", "concept"),
    [
        ("白牛 黑牛 红牛", "蓝牛", " 牛"),
        ("黑一 白一", "蓝一", " 一"),
        ("Ax Ay Az Aw Av", "Aq", "A "),
        ("白马非马也 红马非马也 黑马非马也", "蓝马非马也", " 马非马也"),
    ],
)
def test_concepts_small_and_large(samples, probe, concept, perceptlab):
    ran = perceptlab("concept", *samples.split(), "--probe", probe, *FEW)
    assert f"{probe} recalls concept 1 in 2 of 2" in ran.out
    recalled, wanted = xr.load_dataset("out/main.nc")["recalled"], text(concept).pixels
    assert recalled.dims == ("participant", "probe", "row", "col") and recalled.sizes["probe"] == 1
    shared = np.repeat([character != " " for character in concept], 16)
    assert (recalled.values[..., shared] == wanted[:, shared]).all()


@pytest.mark.parametrize(
    "arguments",
    ["马 , 牛", "猫狗,鸟鱼,花草", "春夏,东南", "ab,cd,ef", "白牛,黑牛,红牛,--set,learning.draws=0"],
)
def test_no_concept_forms_by_chance_or_without_learning(arguments, perceptlab):
    assert "No concept formed" in perceptlab("concept", *arguments.split(","), *FEW).out
    assert list(pd.read_csv("out/claims.csv")["verdict"]) == ["fails"]


def test_several_concepts_from_unlabelled_samples(perceptlab):
    samples = "白牛", "黑牛", "红牛", "小牛", "大马", "野马", "战马", "老马"
    probes = "--probe", "蓝牛", "--probe", "蓝马", "--probe", "蓝天"
    out = perceptlab("concept", *samples, *probes, "--concepts", 2, *FEW).out
    assert out.count("recalls concept 1") == out.count("recalls concept 2") == 1
    assert "蓝天 recalls no concept" in out


def test_a_concept_from_image_files(perceptlab):
    for first in "白黑红蓝":
        text(f"{first}牛").save(f"{first} 1.png")
    ran = perceptlab("concept", "白 1.png", "黑 1.png", "红 1.png", "--probe", "蓝 1.png", *FEW)
    assert "蓝 1 recalls concept 1 in 2 of 2" in ran.out


def test_sixteen_characters_and_a_large_retina_run(perceptlab):
    shared = "天地玄黄宇宙洪荒日月盈昃辰宿列"
    ran = perceptlab(
        "concept", *(each + shared for each in "白黑红"), "--participants", 1, "--out", "a"
    )
    assert "recalls concept 1 in 1 of 1" in ran.out
    assert perceptlab("run", INPUTS / "trials.csv", "--set", "size=64", *FEW).status == 0


@pytest.mark.parametrize(
    ("definition", "message"),
    [
        ("class Mine(Rule): equation = 'w += 1'", "needs a line `dw"),
        ("class Mine(Rule): equation = 'dw = speed * a_pre'", "speed"),
        ("class Mine(Rule): equation = 'dw = 0.1 *'", "Brian2 rejects"),
        ("class Mine(Rule): equation = 'dw = a_pre\\na_post = 0'", "may only set `dw`"),
        ("class Mine(Rule): equation = 'dw = a_pre / a_post'", "infinite or NaN"),
        ("class Mine(Rule): equation = 'dw = a_pre * a_post'; prunes = 'for good'", "grew again"),
        ("class Mine(Rule): equation = 'dw = rate * a_pre'; rate: float", "with its defaults"),
        ("class Mine(Spiking): threshold = 'v > 100'", "silent"),
        ("class Mine(Spiking): neuron = 'dv/dt = current - v : 1'", "Brian2 rejects"),
        ("class Mine(Spiking): theta: float = 0.9", "already has a parameter 'theta'"),
        ("from brian2 import ms\nclass Mine(Spiking): tau: float = 20 * ms", "plain number"),
        ("mine = 1 / 0", "ZeroDivisionError"),
        ("mine = 1", "defines no subclass"),
    ],
)
def test_check_explains_what_is_wrong(definition, message, perceptlab, monkeypatch):
    monkeypatch.setenv("PERCEPTLAB_TARGET", "compiled" if "Spiking" in definition else "numpy")
    Path("mine.py").write_text(f"from perceptlab.circuits import Rule, Spiking\n{definition}\n")
    ran = perceptlab("check", "mine.py")
    assert ran.status == 2 and message in ran.out + ran.err


def test_exports_open_with_their_own_libraries(perceptlab):
    import neo
    import pynwb
    from nwbinspector import inspect_nwbfile

    from perceptlab.protocols import Results

    recording = "--set", "before.record=0,-1", "--set", "pretraining.cycles=5", "--keep", 1
    perceptlab("run", "infant", "--dynamics", "spiking", "--condition", "pacman", *recording, *FEW)
    assert perceptlab("export", "out").out.split() == [
        "out/exports/pacman-0.nwb",
        "out/exports/pacman-0.mat",
    ]
    first, last = Results("out").recordings()
    spikes = [
        sum(each.sizes[axis] for axis in each.sizes if axis.endswith("_spike"))
        for each in (first, last)
    ]

    critical = inspect_nwbfile("out/exports/pacman-0.nwb", importance_threshold="CRITICAL")
    assert not [each.message for each in critical]
    assert pynwb.validate(path="out/exports/pacman-0.nwb") == []
    with pynwb.NWBHDF5IO("out/exports/pacman-0.nwb") as io:
        file = io.read()
        assert list(file.trials["stimulus"][:]) == ["ambiguous", "pacman"]
        assert len(file.units.spike_times) == sum(spikes) > 100
        np.testing.assert_array_equal(file.acquisition["units_v_1"].data[:], last["units_v"])

    segments = neo.io.NeoMatlabIO("out/exports/pacman-0.mat").read_block().segments
    np.testing.assert_array_equal(segments[0].annotations["w_feedforward"], first["w_feedforward"])
    assert [sum(map(len, segment.spiketrains)) for segment in segments] == spikes
    (voltage,) = (each for each in segments[1].analogsignals if each.name == "units_v")
    np.testing.assert_array_equal(voltage.magnitude, last["units_v"])
