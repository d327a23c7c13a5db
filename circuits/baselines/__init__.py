"""The field's standard models of categorisation, to compare circuits with. Numba runs them."""

from perceptlab.circuits.baselines.baseline import Baseline
from perceptlab.circuits.baselines.models import Alcove, Exemplar, Prototype

__all__ = ["Alcove", "Baseline", "Exemplar", "Prototype"]
