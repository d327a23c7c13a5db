"""Brings the datasets of earlier result formats up to the present one. Files stay as they are."""

from typing import TYPE_CHECKING

import numpy as np

from perceptlab.circuits.choice import most_active, shares_of_most_active

if TYPE_CHECKING:
    import xarray as xr

# The built-in measures of format 1 had these values along their axes, and did not store them.
AXES_OF_FORMAT_1 = {
    ("capacity", "concepts"): 2 ** np.arange(6),
    ("basin", "share"): np.linspace(0, 1, 11),
    ("noise_basin", "flipped"): np.linspace(0, 0.5, 11),
}


def upgrade(data: "xr.Dataset") -> None:
    if data.attrs["format_version"] == 1:
        for (name, axis), values in AXES_OF_FORMAT_1.items():
            if name in data and data.sizes.get(axis) == len(values):
                data.coords[axis] = values
        if "out" in data:
            data["choice"] = ("participant", "probe"), most_active(data["out"].values)
            data["probabilities"] = data["out"].dims, shares_of_most_active(data["out"].values)
