"""Chen et al., figure 5: sums of many things leave the bare sum."""

from perceptlab.circuits import Attractor
from perceptlab.protocols import Protocol
from perceptlab.protocols.paradigms import concepts

protocol = Protocol(
    "addition",
    Attractor(theta=30),
    title="The concept of an addition (Chen et al.)",
    parameters={
        "samples": ",".join(f"2{thing}+3{thing}=5{thing}" for thing in "人牛羊鱼花书"),
        "novel": "2鸟+3鸟=5鸟",
    },
    meanings=concepts.MEANINGS,
    materials=concepts.read_samples,
    presets=concepts.PRESETS,
    notes=[*Attractor.choices, "The addition network stores one sum. It does no arithmetic."],
)
protocol.condition("main", concepts.schedule, "2 + 3 = 5, of six kinds of thing.")
concepts.score_recall(protocol)

if __name__ == "__main__":
    protocol.main()
