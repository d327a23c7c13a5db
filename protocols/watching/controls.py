"""Reads what the page sends. Nothing in it becomes code or a path."""

import base64
import inspect
import io
from collections.abc import Iterator, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal, get_args, get_origin

from PIL import Image
from pydantic import FiniteFloat, TypeAdapter, ValidationError

from perceptlab.circuits import Circuit, Classifier, Dynamics, Rule
from perceptlab.circuits.catalogue import by_name
from perceptlab.circuits.parameters import Parameters, unknown
from perceptlab.protocols.design.errors import ProtocolError
from perceptlab.protocols.design.settings import FOLLOW_THE_STIMULI
from perceptlab.stimuli import Stimulus, StimulusError
from perceptlab.stimuli.image_sets import ImageSet

MOST_UPLOADED = 8_000_000  # bytes of an image
MOST_SENT = MOST_UPLOADED * 4 // 3 + 10_000  # bytes of a request, which has the image in base 64
FORMATS = "PNG", "JPEG", "GIF", "BMP", "TIFF", "WEBP", "PPM"  # Pillow reads EPS by running it
NUMBER: TypeAdapter[int | float] = TypeAdapter(int | FiniteFloat)
Control = dict[str, Any]  # as JSON: a value, its meaning, and the choices unless it is a number


def controls_of(part: Parameters, prefix: str = "") -> Iterator[tuple[str, Control]]:
    """The parameters that take a number or one of a few words, by their dotted names."""
    fields = type(part).model_fields
    own_first = [name for base in type(part).__mro__ for name in inspect.get_annotations(base)]
    offered = fields.keys() - {*FOLLOW_THE_STIMULI, "channels"}
    for name in dict.fromkeys(name for name in own_first if name in offered):
        field = fields[name]
        value, kind, choices = getattr(part, name), field.annotation, []
        if isinstance(value, Rule | Dynamics):
            family: Any = Rule if isinstance(value, Rule) else Dynamics
            choices = [*by_name(family)]
        elif get_origin(kind) is Literal or kind is bool:
            choices = [str(choice) for choice in get_args(kind) or (False, True)]
        is_number = type(value) in (int, float) or {int, float} & set(get_args(kind))
        if choices or (is_number and not isinstance(value, dict | tuple)):
            text = value.kind() if isinstance(value, Parameters) else str(value)
            about = {"value": text, "meaning": field.description, "choices": choices}
            yield prefix + name, about
        if isinstance(value, Parameters):
            yield from controls_of(value, f"{prefix}{name}.")


def value_for(controls: Mapping[str, Control], name: str, text: str) -> str | float | None:
    """The value that `text` stands for. It is a number, None, or one of the control's choices."""
    if name not in controls:
        raise ProtocolError(unknown("parameter", name, controls))
    choices = controls[name]["choices"]
    if choices and text not in choices:
        raise ProtocolError(unknown(name, text, choices))
    if text.strip().lower() in ("none", "auto"):
        return None
    try:
        return text if choices else NUMBER.validate_python(text)
    except ValidationError:
        raise ProtocolError(f"{name} needs a number, such as 0.5, and not {text!r}.") from None


def uploaded(name: str, data: str, circuit: Circuit) -> Stimulus:
    """An image in base 64, as the retina of this circuit gets it."""
    if len(data) > MOST_SENT:
        raise StimulusError(f"{name} is over {MOST_UPLOADED // 10**6} MB. Save a smaller copy.")
    try:
        content = base64.b64decode(data, validate=True)
        Image.open(io.BytesIO(content), formats=FORMATS)
    except (OSError, ValueError, Image.DecompressionBombError):
        raise StimulusError(f"{name} is no usable image. Export it as PNG or JPEG.") from None
    with TemporaryDirectory() as folder:
        path = Path(folder, "image")
        path.write_bytes(content)
        try:
            images = ImageSet(circuit.shape, drawings=not isinstance(circuit, Classifier))
            image = images.read([path]).stimuli[path]
        except StimulusError as error:
            raise StimulusError(str(error).replace(str(path), name)) from None
    return Stimulus(name, image.pixels if getattr(circuit, "channels", 1) > 1 else image.grey)
