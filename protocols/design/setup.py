"""What a protocol may ask for while it gathers its materials."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from perceptlab.circuits import Circuit, Classifier
from perceptlab.circuits.parameters import unknown
from perceptlab.protocols.design.errors import ProtocolError
from perceptlab.protocols.design.participant import seed_words
from perceptlab.stimuli import Stimulus, find_image
from perceptlab.stimuli.folders import images_in
from perceptlab.stimuli.image_sets import ImageSet
from perceptlab.stimuli.stimulus import Size

Made = TypeVar("Made")


class Setup:
    """What a protocol's `materials` function is given, to read its parameters and images.

    `setup["name"]` is one of the protocol's parameters, after `--set`. `setup.rng` is a random
    generator for what the whole cohort shares. A run makes the setup; you need not.

    Parameters
    ----------
    circuit
        The circuit that will run, whose retina gives the images their size.
    parameters
        The values of the protocol's own parameters, by name.
    folder
        The folder of the stimuli, or None if there is none.
    ink
        The tone that is ink in drawings, "dark" or "light", or None to recognise it.
    seed
        The seed of the cohort.
    of_table
        The options that say how to read a trial table.
    """

    def __init__(
        self,
        circuit: Circuit,
        parameters: Mapping[str, Any],
        folder: Path | None,
        ink: str | None,
        seed: int,
        of_table: Mapping[str, Any] | None = None,
    ) -> None:
        self.circuit, self.ink, self._parameters = circuit, ink, parameters
        self.unread = set(parameters)
        self._seed = seed_words(seed, "materials")
        self.rng = np.random.default_rng(self._seed)  # the whole cohort's
        self.drawings = not isinstance(circuit, Classifier)  # whether to read in black and white
        self._given: dict[Path, Stimulus] = {}
        self._images: ImageSet | None = None
        self.has_folder, self.folder_was_read = folder is not None, False
        self._folder, self._of_table, self.table_was_read = folder, of_table or {}, False
        self.notes: list[str] = []  # on how the files were read, for the user

    def __getitem__(self, name: str) -> Any:
        if name not in self._parameters:
            raise ProtocolError(unknown("protocol parameter", name, self._parameters))
        self.unread.discard(name)
        return self._parameters[name]

    @property
    def root(self) -> Path:
        """The folder of the stimuli: that of `--stimuli`, or else the protocol's own."""
        if self._folder is None:
            raise ProtocolError("This protocol reads images. Give their folder with --stimuli.")
        self.folder_was_read = True
        return self._folder

    @property
    def of_table(self) -> Mapping[str, Any]:
        """What the options say of a trial table, as keywords for `read_trials`."""
        self.table_was_read = True
        return self._of_table

    def folder(self, name: str = ".") -> tuple[Stimulus, ...]:
        """The images in the subfolder of the stimuli with this `name`, at the circuit's size."""
        return self.images(images_in(self.root / name))

    def image(self, name: str) -> Stimulus:
        """The image of this `name` among the stimuli, whatever its extension."""
        return self.images([find_image(self.root, name)])[0].named(name)

    def images(self, paths: Sequence[Path]) -> tuple[Stimulus, ...]:
        """The images in the files at these `paths`, at the circuit's size."""
        self._images = self._images or ImageSet(self.circuit.image_size, self.ink, self.drawings)
        if new := [path for path in paths if path not in self._given]:
            self._given |= self._images.read(new).stimuli
        return tuple(self._given[path] for path in paths)

    def read_drawings(self, paths: Sequence[Path], size: Size) -> tuple[Stimulus, ...]:
        """The images at these `paths` as a set of their own, in black and white at this `size`."""
        read = ImageSet(size, self.ink, drawings=True).read(paths)
        self.notes += filter(None, (read.how, read.merged))
        return tuple(read.stimuli[path] for path in paths)

    def gather(self, prepare: Callable[[], Made]) -> Made:
        """All images that `prepare` asks for are one set. If that changes any, it runs again."""
        made = prepare()
        if self._images:
            whole = self._images.read(self._given)
            if whole.stimuli != self._given:
                self._given, self.rng = whole.stimuli, np.random.default_rng(self._seed)
                made = prepare()
            self.notes += filter(None, (whole.how, whole.merged))
        return made
