"""Chen et al., figure 5: sums of many things leave the bare sum."""

from perceptlab.protocols.paradigms.concept_formation import concept_protocol, learn_and_recall

protocol = concept_protocol(
    "addition",
    "The concept of an addition (Chen et al.)",
    ",".join(f"2{thing}+3{thing}=5{thing}" for thing in "人牛羊鱼花书"),
    novel="2鸟+3鸟=5鸟",
)
protocol.notes = [*protocol.notes, "The addition network stores one sum. It does no arithmetic."]
protocol.condition("main", learn_and_recall, "2 + 3 = 5, of six kinds of thing.")

if __name__ == "__main__":
    protocol.main()
