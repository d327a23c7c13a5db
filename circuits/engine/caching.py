"""The folder for all that is compiled, and can be made again."""

import os
from pathlib import Path

import platformdirs


def cache_folder() -> Path:
    chosen = os.environ.get("PERCEPTLAB_CACHE")
    return Path(chosen or platformdirs.user_cache_dir("perceptlab")).absolute()
