"""Calling a user's function: repeatably, and with errors that name it."""

import inspect
import random
import sys
import threading
import traceback
from collections.abc import Callable, Collection
from contextlib import redirect_stdout
from typing import Any

import numpy as np

from resim_dask.errors import InputError
from resim_dask.plugins.functions import PlugIn

_SHARED_STATE = threading.RLock()


def call(function: Callable[..., Any], who: str, seed: int, /, *given: Any, **options: Any) -> Any:
    """Seed the shared generators, then restore them; keep prints out of the results."""
    with _SHARED_STATE, redirect_stdout(sys.stderr):
        states = random.getstate(), np.random.get_state()
        random.seed(seed)
        np.random.seed(seed)
        try:
            return function(*given, **options)
        except (Exception, SystemExit) as error:
            frames = traceback.extract_tb(error.__traceback__)
            # The user's own line says more than one deep inside a library.
            own = [each for each in frames[1:] if "site-packages" not in each.filename]
            place = (own or frames)[-1]
            raise InputError(
                f"{who} raised {error!r:.300} at {place.filename}:{place.lineno}"
            ) from error
        finally:
            random.setstate(states[0])
            np.random.set_state(states[1])


def parameters_of(function: Callable[..., Any]) -> list[inspect.Parameter]:
    try:
        return list(inspect.signature(function).parameters.values())
    except ValueError:
        return []


def check_options(
    function: Callable[..., Any], who: str, options: Collection[str], positional: int
) -> None:
    """Refuse a function that cannot take so many arguments by position, and just these options."""
    parameters = parameters_of(function)
    if not any(each.kind == each.VAR_KEYWORD for each in parameters):
        for option in sorted(set(options) - {each.name for each in parameters[positional:]}):
            raise InputError(
                f"{who} would ignore {option}; leave that out, or give the function a parameter "
                f"called {option}"
            )
    inner = function.__wrapped__ if isinstance(function, PlugIn) else function
    try:
        signature = inspect.signature(inner, follow_wrapped=False)
        # A learner is given `kinds` if it asks for them.
        named = dict.fromkeys([*options, *signature.parameters.keys() & {"kinds"}])
        signature.bind(*[None] * positional, **named)
    except ValueError:
        # A compiled function may have no signature.
        pass
    except TypeError as error:
        first = "a DataFrame" if positional == 1 else "samples and rng"
        raise InputError(f"{who} is called with {first}, and then its options: {error}") from None
