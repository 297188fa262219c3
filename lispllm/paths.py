"""Where the page, the library and the user's own folders are."""

import os
from pathlib import Path

import platformdirs

_PACKAGE = Path(__file__).resolve().parent
_LISP = _PACKAGE / "lisp" if (_PACKAGE / "lisp").is_dir() else _PACKAGE.parent  # wheel or checkout

PAGE = _LISP / "model.lisp"
LIB = _LISP / "lib"
BUNDLED = LIB / "models" / "shakespeare.image"


def cache_folder() -> Path:
    """For what can be fetched again, such as corpora. It may not exist yet."""
    return _moved("cache") or platformdirs.user_cache_path("lispllm", appauthor=False)


def state_folder() -> Path:
    """For journals and REPL history. It may not exist yet."""
    return _moved("state") or platformdirs.user_state_path("lispllm", appauthor=False)


def _moved(folder: str) -> Path | None:
    home = os.environ.get("LISPLLM_HOME")
    return Path(home) / folder if home else None
