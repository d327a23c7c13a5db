"""Our extension: one network learns eight concepts from interleaved, unlabelled samples."""

from functools import partial

from perceptlab.circuits import Attractor
from perceptlab.circuits.extensions import Assemblies, Bipolar, Storkey
from perceptlab.protocols import Protocol, figures
from perceptlab.protocols.paradigms import nouns as scored
from perceptlab.protocols.paradigms.nouns import Nouns, read_nouns

protocol = Protocol(
    "many-concepts",
    Assemblies(),
    title="Many concepts in one network (our extension)",
    parameters={"nouns": "马牛羊鱼花书人鸟", "companions": "random"},
    materials=read_nouns,
    notes=[
        "This protocol is in neither paper. Assembly units stand between the pixels; each keeps "
        "what its samples share, and no sample has a label.",
        "A cue has 80% of a noun (a negative cue 20%), a random companion, and 2% of all pixels "
        "flipped. It is recalled when the Jaccard overlap with the bare noun is at least 0.9.",
    ],
)

add = protocol.condition
add("main", Nouns.schedule, "Assemblies; the concepts are interleaved.")
add("sequential", partial(Nouns.schedule, interleaved=False), "One concept after another.")
add("chen", Nouns.schedule, "The circuit of Chen et al.", circuit=Attractor(), control=True)
add("hopfield", Nouns.schedule, "Hopfield's rule.", circuit=Bipolar(), control=True)
add(
    "storkey", Nouns.schedule, "Storkey's rule.", circuit=Bipolar(recurrent=Storkey()), control=True
)

protocol.claim(
    "recalls-all",
    "90% of cues recall their noun without its companion, and no negative cue recalls anything.",
    source="ours",
)(scored.recalls_all)
protocol.measure("share of cues recalled")(scored.share_recalled)
protocol.measure(
    "capacity",
    axes=["order", "concepts", "scoring"],
    conditions=["main", "chen", "hopfield", "storkey"],
)(scored.capacity)
protocol.show(figures.settling, figures.capacity)

if __name__ == "__main__":
    protocol.main()
