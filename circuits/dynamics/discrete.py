"""The papers' dynamics: binary units, and one presentation per tick."""

import numpy as np

from perceptlab.circuits.blueprint import (
    LEARNING,
    NOISE,
    Blueprint,
    Epoch,
    Population,
    Projection,
    Step,
    variables,
)
from perceptlab.circuits.dynamics.contract import Dynamics

JITTER = Step("jitter", "jitter = noise * randn()", -5, gate=NOISE)
# A rival beats a unit if its input is greater, or equal and its index lower.
BEATS = "int(net_pre > net_post) + int(net_pre == net_post) * int(i < j)"
RIVALS = Step("rivals", f"({BEATS}) * alive_pre", 50, "sum")


def binary_retina(size: int, activity: str = "x") -> Population:
    return Population("retina", size, variables("x a"), (Step("see", f"a = {activity}"),))


class Discrete(Dynamics):
    """Binary units updated once per presentation, as in the papers."""

    level = "discrete"

    def clusters(self, fields: int, pixels: int, units: int, outputs: int) -> Blueprint:
        retina = binary_retina(fields * pixels)
        compete = """
            a = alive * int(ink + blank_wins > 0) * int(inhibition * rivals < 1)
            response = a
        """
        competitors = Population(
            "units",
            fields * units,
            variables("a response alive cluster ink drive context net rivals jitter"),
            (
                JITTER,
                Step("lesion", "drive *= alive", 20),
                Step("combine", "net = drive + eta * context + jitter", 40),
                Step("compete", compete, 60),
            ),
            initial={"alive": 1, "cluster": np.arange(fields * units) // units},
        )
        answer = Step(
            "answer", "response = 1 / (1 + exp(-drive))\na = teacher\nmiss = a - response", 66
        )
        layer = Population(
            "outputs", outputs, variables("a teacher drive response miss"), (answer,)
        )
        return Blueprint(
            populations=(retina, competitors, layer) if outputs else (retina, competitors),
            projections=(Projection("inhibitory", "units", "units", (RIVALS,), fields),),
            training=(Epoch(gates=(LEARNING,)),),
            testing=(Epoch(),),
            stimulus="retina.x",
            teacher="outputs.teacher" if outputs else None,
            readouts=("units.response", "outputs.response") if outputs else ("units.response",),
            values={"inhibition": 1, "noise": 0},
        )

    def assembly(self, size: int, one_at_a_time: bool) -> Blueprint:
        update = """
            due = int(one_at_a_time == 0 or (timestep(t, dt) - 1) % N == i)
            fires = int(recurrence > 0 and recurrence + jitter >= inhibition * theta)
            a = alive * (due * fires + (1 - due) * a)
            response = a
        """
        units = Population(
            "units",
            size,
            variables("x a response alive recurrence jitter"),
            (
                JITTER,
                Step("clamp", "a = alive * int(x + jitter > 0.5)", 10, gate="clamped"),
                Step("update", update, 40, gate="free"),
            ),
            initial={"alive": 1},
        )
        settle = Epoch(size if one_at_a_time else 1, ("free",), until_stable=True)
        return Blueprint(
            populations=(units,),
            projections=(),
            training=(Epoch(gates=("clamped", LEARNING)),),
            testing=(Epoch(gates=("clamped",), filmed=True), settle),
            stimulus="units.x",
            readouts=("units.response",),
            state="units.a",
            values={"inhibition": 1, "noise": 0, "one_at_a_time": one_at_a_time},
        )

    def transmission(self, projection: str) -> tuple[Step, ...]:
        return {
            "feedforward": (Step("drive", "w * a_pre", 10, "sum"), Step("ink", "a_pre", 10, "sum")),
            "horizontal": (Step("context", "w * drive_pre", 30, "sum"),),
            "output": (Step("drive", "w * a_pre", 63, "sum"),),
            "recurrent": (Step("recurrence", "w * a_pre", 30, "sum", gate="free"),),
        }[projection]
