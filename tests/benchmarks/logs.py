"""Times the reading of logs up to the limit of rows: python tests/benchmarks/logs.py"""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from perceptlab.stimuli import read_trials

IMAGES = Path(__file__).parents[1] / "stimuli" / "logs"


def log_of(rows):
    rng, number = np.random.default_rng(0), np.arange(rows)
    shown = rng.integers(4, size=rows)
    columns = {
        "participant": number // 500,
        "block": number % 500 // 50,
        "trial": number % 50,
        "image": np.array(["a1.png", "a2.png", "b1.png", "b2.png"])[shown],
        "corrAns": np.array([*"ffjj"])[shown],
        "key.keys": rng.choice([*"fj"], rows),
        "key.rt": rng.random(rows).round(6),
    }
    return pd.DataFrame(columns)


def as_csv(log, folder):
    log.to_csv(folder / "log.csv", index=False)


def as_json(log, folder):
    log.to_json(folder / "log.json", orient="records")


def a_file_per_person(log, folder):
    for person, own in log.groupby("participant"):
        own.to_csv(folder / f"{person}.csv", index=False)


if __name__ == "__main__":
    for save in (as_csv, as_json, a_file_per_person):
        for rows in (50_000, 500_000):
            with TemporaryDirectory() as folder:
                save(log_of(rows), Path(folder))
                start = time.process_time()
                assert len(read_trials(folder, 16, images=IMAGES).rows) == rows
                print(f"{save.__name__}, {rows:,} rows: {time.process_time() - start:.1f} s of CPU")
