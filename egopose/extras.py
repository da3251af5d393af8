"""Libraries that only some commands need."""

from importlib import import_module
from typing import Any

from egopose.errors import EgoposeError


def require(module: str, extra: str) -> Any:
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise EgoposeError(
            f'This needs {error.name}; install it with `pip install ".[{extra}]"` in egopose\'s folder.'
        ) from None
    except (ImportError, OSError) as error:
        raise EgoposeError(
            f"{module} cannot load ({error}); on Debian or Ubuntu, run `apt install libegl1 libgl1 libusb-1.0-0`."
        ) from None
