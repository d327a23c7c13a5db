"""Chen et al., figure 5: three of many things leave the concept of three."""

from perceptlab.protocols.paradigms.concept_formation import concept_protocol, learn_and_recall

protocol = concept_protocol(
    "three", "The concept of three (Chen et al.)", "三人,三牛,三羊,三鱼,三花,三书", novel="三鸟"
)
protocol.condition("main", learn_and_recall, "Three people, oxen, sheep, fish, flowers and books.")

if __name__ == "__main__":
    protocol.main()
