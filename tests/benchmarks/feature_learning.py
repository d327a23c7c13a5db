"""The tables of docs/feature-learning.md: `python tests/benchmarks/feature_learning.py [ROW ...]`.

All rows take a quarter of an hour. `--seed` and `--participants` are those of `run`.
"""

import argparse
import tempfile

from perceptlab.protocols import run

# For each column: its protocol, its condition and controls, and what trains five times as long.
STUDIES = {
    "order": ("learning-order", "x-first", {"mixed": 100}),
    "unitisation": ("unitisation", "all", {"blocks": 160}),
    "scenes": ("scene-statistics", "pairs", {"scenes": 720}),
    "labels": ("learning-order", "rule-a", {"mixed": 120}),
}
JITTER = {"jitter": 1}
ROWS = {
    "clean": {},
    "jitter": JITTER,
    "light noise": JITTER | {"dropout": 0.02, "specks": 2},
    "heavy noise": JITTER | {"dropout": 0.1, "specks": 10},
    "longer": JITTER,
    **{f"vigilance={value}": JITTER | {"vigilance": value} for value in (0.6, 0.8)},
    **{f"penalty={value}": JITTER | {"penalty": value} for value in (1, 4)},
}


def counts(row, study, **options):
    """How many participants pass, in the condition and, for the first two rows, its controls."""
    protocol, condition, longer = STUDIES[study]
    controls = (
        ["shuffled-a"] if study == "labels" else [f"frozen-{condition}", f"exemplar-{condition}"]
    )
    conditions = [condition, *(controls if row in ("clean", "jitter") else [])]
    settings = ROWS[row] | (longer if row == "longer" else {})
    with tempfile.TemporaryDirectory() as folder:
        results = run(
            protocol,
            folder,
            conditions=conditions,
            settings=settings,
            jobs=1,
            quiet=True,
            keep=1,
            **options,
        )
        passed = dict(zip(results.claims["condition"], results.claims["passed"], strict=True))
        results.close()
    return [passed[name] for name in conditions]


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("rows", nargs="*", default=ROWS)
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument("--participants", type=int, default=30)
    options = vars(parser.parse_args())
    print("| |", " | ".join(STUDIES), "|")
    for row in options.pop("rows"):
        cells = (", ".join(map(str, counts(row, study, **options))) for study in STUDIES)
        print("|", row, "|", " | ".join(cells), "|", flush=True)
