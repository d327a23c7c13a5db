"""Which model `fit` prefers in a simulated order study: `python tests/benchmarks/order_study.py`.

The circuit gets the pictures. The standard models are told which of X and Y each has.
It is slow, since the fit runs the circuit anew for every value.
"""

import tempfile

import pandas as pd

from perceptlab.circuits.baselines import Alcove, Exemplar, Prototype
from perceptlab.circuits.extensions import Chunks
from perceptlab.protocols import Participant, fit, learning_order
from perceptlab.protocols.paradigms.strokes import Painter

PEOPLE, SEED, FEATURES = 4, 2027, {"x": 1, "y": 1}
MODELS = [
    Chunks(choice="softmax"),
    *(model(size=48, features=FEATURES) for model in (Prototype, Exemplar, Alcove)),
]


def log_of(model):
    """The trials and responses of some people, who take turns at the two orders."""
    rows, schedules = [], [schedule for schedule, _ in learning_order.schedules.values()]
    for index in range(PEOPLE):
        person = Participant(model, SEED, index, categories=["X", "XY"])
        for phase in schedules[index % 2](Painter(8, (), 20, jitter=1)):
            learns = phase.name == "learning"
            for picture, category in zip(*phase.draw(person.rng("pictures")), strict=True):
                features = {"x": 1, "y": int("Y" in picture.name)}
                trial = person.present(picture.with_features(features), category, learn=learns)
                answer = {"category": category, "response": trial.choice, "learn": learns}
                rows.append({"subject": index, "stimulus": picture, **answer, **features})
    return pd.DataFrame(rows)


if __name__ == "__main__":
    for model in MODELS:
        with tempfile.TemporaryDirectory() as folder:
            fitted = fit(
                log_of(model),
                folder,
                circuit="chunks",
                features=[*FEATURES],
                free=["temperature", "lapse"],
                folds=1,
                starts=1,
                jobs=1,
                quiet=True,
            )
            print(f"The responses of {model.kind()}:\n{fitted.models}\n", flush=True)
