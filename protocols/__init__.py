"""Experiments: how to describe one, run it over a cohort, and read its results.

The names are listed in `__init__.pyi`. Each is imported when it is first used, so that
`perceptlab --help` answers at once.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
