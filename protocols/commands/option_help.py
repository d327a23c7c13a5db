"""What `--help` says of each option, by the way that the option is written."""

OPTION_HELP = {
    "--ink dark|light": "Read images as black and white drawings, with this tone as ink.",
    "--out DIR": "Write the results into this folder, and not into one under results/.",
    "--participants N": "How many participants are simulated. Usually 30, and for a log, one per "
    "person.",
    "--port N": "The port of this computer on which the page is served. By default any free one.",
    "--no-browser": "Only print the page's address, and do not open it.",
    "--seed S": "Fixes the random numbers: the same seed gives the same results.",
    "--jobs J": "How many processes work at once. By default there is one per core.",
    "--keep N|all": "How many participants have weights and recordings saved. Usually 5.",
    "--condition NAME": "Run only this condition. Repeat the option for several.",
    "--reading NAME": "How the gaps in the paper of Gerganov et al. are filled: literal, completed "
    "or gated.",
    "--dynamics NAME": "The kind of neuron, such as discrete, rate or spiking, or your own in a "
    "FILE.py.",
    "--circuit NAME": "Use another network: a built-in one, or your own in a FILE.py.",
    "--set NAME=VALUE": "Give a parameter another value; `perceptlab list PROTOCOL` shows them. "
    "Repeat the option for several.",
    "--stimuli DIR": "Take the images from this folder. They need the names that the protocol or "
    "the table uses.",
    "--column ROLE=NAME": "Say which column of a trial table has a role, as in category=corrAns. "
    "Repeat the option for several roles. A role may take several columns: order=block,trial.",
    "--where EXPRESSION": "Read only the rows of a table for which this pandas expression is true, "
    "as in 'block > 0'.",
    "--learn EXPRESSION": "Only the trials for which this pandas expression is true give feedback, "
    "as in 'block <= 8'.",
    "--recode OLD=NEW": "Give an answer in a table another label, as in left=A. Write (blank) for "
    "an empty cell. Repeat the option for several.",
    "--force": "Start afresh, and replace the earlier results in the folder.",
    "--scheduler ADDRESS": "Work on the Dask cluster whose scheduler has this address.",
    "--probe CUE": "Test what this text or image recalls. Repeat the option for several. By "
    "default the samples are tested.",
    "--concepts N": "How many concepts the samples hold.",
    "--font FILE": "Draw the texts in this font, and not in Unifont.",
    "--vary NAME=V1,V2": "Try these values of a parameter, reading, dynamics or rule. Repeat the "
    "option to try every combination of several.",
    "--figures": "Also draw the protocol's own figures for each combination.",
    "--free NAME=LOW:HIGH": "Fit this parameter of the circuit, within this range. Repeat the "
    "option for several. By default the circuit's usual ones are fitted.",
    "--folds K": "Split the people into K groups, and predict each from a fit to the others. The "
    "default is 5, and 1 holds out nobody.",
    "--per-person": "Fit each person alone, and not as a member of the group.",
    "--by COLUMN": "Give curves and estimates for each condition that this column names, with "
    "intervals for their differences.",
    "--people N,N": "The numbers of people to try. The default is 5,10,20.",
    "--repeats N": "How many studies each model simulates at each number of people. The default "
    "is 10.",
    "--spread S": "How much the simulated people differ: 0 makes them alike, and at 1 their values "
    "fill the whole range. The default is 0.3.",
    "--truth [RIVAL.]NAME=VALUE": "Let the circuit or a rival simulate with this value, and not "
    "with its default. Repeat the option for several.",
    "--features A,B": "The table's columns that describe a stimulus to the standard models, which "
    "otherwise get its pixels. If the table has no pictures, the circuit sees these as bars.",
    "--rivals A,B|none": "Which standard models the circuit is compared with. By default all are: "
    "guessing, prototype, exemplar and alcove.",
    "--starts N": "How many starting points the search tries. More are slower, and less likely to "
    "miss the best fit. The default is 6.",
    "--samples N": "How many runs are averaged, if the circuit has random weights or noise. The "
    "default is 8.",
    "--recover": "Check that the models can be told apart: simulate responses from each fitted "
    "model, and fit all models to those.",
    "--truth NAME=VALUE": "Check that a value can be recovered: fit responses that the circuit "
    "gives with it, in place of people's. Repeat the option for several.",
    "--size N": "The side of the retina, in pixels.",
    "--field N": "The side of a receptive field, in pixels, for the grid lines.",
    "--text": "Print bare rows of # and . without a grid.",
    "--out FILE": "Also save the picture in this PNG or SVG file.",
    "--out FOLDER": "Save the plot of a spiking cell's firing rate in this folder.",
}
