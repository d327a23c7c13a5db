"""Chen et al., figure 5: three of many things leave the concept of three."""

from perceptlab.circuits import Attractor
from perceptlab.protocols import Protocol
from perceptlab.protocols.paradigms import concepts

protocol = Protocol(
    "three",
    Attractor(theta=30),
    title="The concept of three (Chen et al.)",
    parameters={"samples": "三人,三牛,三羊,三鱼,三花,三书", "novel": "三鸟"},
    meanings=concepts.MEANINGS,
    materials=concepts.read_samples,
    presets=concepts.PRESETS,
    notes=Attractor.choices,
)
protocol.condition("main", concepts.schedule, "Three people, oxen, sheep, fish, flowers and books.")
concepts.score_recall(protocol)

if __name__ == "__main__":
    protocol.main()
