"""The error for an experiment that cannot run as asked."""

import re
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from perceptlab.circuits import CircuitError
from perceptlab.stimuli import StimulusError
from perceptlab.stimuli.tables.remedies import in_python

KEYWORDS = {
    "force": "force=True",
    "keep all": 'keep="all"',
    "set": "settings=",
    "condition": "conditions=",
    "column": "columns=",
    "scheduler": "client=",
}
NAMESAKES = "out|stimuli|jobs|vary|reading|dynamics|circuit|free|folds|where|learn|recode|features"
OPTION = rf"(?<!\S)--({'|'.join(KEYWORDS)}|{NAMESAKES})\b"


class ProtocolError(ValueError):
    """A protocol, option or result folder cannot be used. The message gives the remedy."""

    def __str__(self) -> str:
        """Messages name the options of the command line; in Python they are keywords."""
        message = in_python(self.args[0])
        return re.sub(OPTION, lambda found: KEYWORDS.get(found[1], f"{found[1]}="), message)


BAD_INPUT = CircuitError, ProtocolError, StimulusError


@contextmanager
def blamed_on(what: str) -> Iterator[None]:
    """Turn a failure in a protocol's own code into one message that says where it happened."""
    try:
        yield
    except BAD_INPUT:
        raise
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        own = [frame for frame in frames[1:] if "site-packages" not in frame.filename]
        where = "".join(f" ({Path(f.filename).name}, line {f.lineno})" for f in own[-1:])
        raise ProtocolError(f"{what} failed{where}: {type(error).__name__}: {error}") from error
