"""What a protocol may ask for while it gathers its materials."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from perceptlab.circuits import Circuit
from perceptlab.circuits.parameters import unknown
from perceptlab.protocols.design.errors import ProtocolError
from perceptlab.protocols.design.participant import seed_words
from perceptlab.stimuli import Stimulus, find_image, read_folder, read_image


class Setup:
    """`setup["name"]` is one of the protocol's parameters, after `--set`."""

    def __init__(
        self,
        circuit: Circuit,
        parameters: Mapping[str, Any],
        folder: Path | None,
        ink: str | None,
        seed: int,
    ) -> None:
        self.circuit, self.ink, self._parameters = circuit, ink, parameters
        self.unread = set(parameters)
        self.rng = np.random.default_rng(seed_words(seed, "materials"))  # the whole cohort's
        self.has_folder, self.folder_was_read = folder is not None, False
        self._folder = folder

    def __getitem__(self, name: str) -> Any:
        if name not in self._parameters:
            raise ProtocolError(unknown("protocol parameter", name, self._parameters))
        self.unread.discard(name)
        return self._parameters[name]

    @property
    def root(self) -> Path:
        if self._folder is None:
            raise ProtocolError("This protocol reads images. Give their folder with --stimuli.")
        self.folder_was_read = True
        return self._folder

    def folder(self, name: str = ".") -> tuple[Stimulus, ...]:
        """The images in a subfolder of the stimuli, at the circuit's size."""
        return read_folder(self.root / name, self.circuit.image_size, self.ink)

    def image(self, name: str) -> Stimulus:
        """The image of this name among the stimuli, whatever its extension."""
        path = find_image(self.root, name)
        return read_image(path, self.circuit.image_size, self.ink).named(name)
