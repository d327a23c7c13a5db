"""The error for an experiment that cannot run as asked."""

import re
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from perceptlab.circuits import CircuitError
from perceptlab.stimuli import StimulusError

KEYWORDS = {
    "force": "force=True",
    "keep all": 'keep="all"',
    "set": "settings=",
    "condition": "conditions=",
    "column": "columns=",
    "scheduler": "client=",
}
OPTION = (
    rf"(?<!\S)--({'|'.join(KEYWORDS)}|out|stimuli|jobs|vary|reading|dynamics|circuit|free|folds)\b"
)


class ProtocolError(ValueError):
    """A protocol, option or result folder cannot be used. The message gives the remedy."""

    def __str__(self) -> str:
        """Messages name the options of the command line; in Python they are keywords."""
        return re.sub(OPTION, lambda found: KEYWORDS.get(found[1], f"{found[1]}="), self.args[0])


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
