"""Typed options, declared once. Flags, recipes and Python keywords are all derived from these declarations.

Nothing heavy is imported here, so that `relatum --help` answers at once.
"""

import math
from collections.abc import Iterable, Mapping
from dataclasses import Field, dataclass, field, fields
from numbers import Integral, Real
from types import NoneType, UnionType
from typing import Any, Self, Union, get_args, get_origin

from relatum.errors import RelatumError, did_you_mean


def option(default: Any, doc: str, *, low: float = -math.inf, high: float = math.inf) -> Any:
    """Declare a field of an `Options` class. A number must lie between `low` and `high`, both included."""
    return field(default=default, metadata={"doc": doc, "low": low, "high": high})


def accepted(declared: Field[Any]) -> tuple[Any, ...]:
    """The types that a field accepts, apart from None."""
    is_union = get_origin(declared.type) in (Union, UnionType)
    return tuple(kind for kind in (get_args(declared.type) if is_union else [declared.type]) if kind is not NoneType)


def choices(declared: Field[Any]) -> tuple[Any, ...]:
    """The values of a field that is a `Literal`; empty for any other."""
    return get_args(accepted(declared)[0])


@dataclass(frozen=True, kw_only=True)
class Options:
    """A group of options that checks its values when it is made."""

    def __post_init__(self) -> None:
        for declared in fields(self):
            value = getattr(self, declared.name)
            if value is not None or declared.default is not None:
                object.__setattr__(self, declared.name, _checked(declared, value))

    @classmethod
    def of(cls, values: Mapping[str, Any], beside: Iterable[str] = ()) -> Self:
        """Build the options from keywords, naming any that does not exist. `beside` are the caller's other keywords."""
        names = [declared.name for declared in fields(cls)]
        for name in values:
            if name not in names:
                every = dict.fromkeys([*beside, *names])
                hint = did_you_mean(name, every) or f" The options are: {', '.join(every)}."
                raise RelatumError(f"There is no option {name!r}.{hint}")
        return cls(**values)

    def given(self) -> dict[str, Any]:
        """The options that have a value."""
        return {each.name: value for each in fields(self) if (value := getattr(self, each.name)) is not None}


def _checked(declared: Field[Any], value: Any) -> Any:
    """The value as a plain Python one, or an error that says what is allowed."""
    kinds, low, high = accepted(declared), declared.metadata["low"], declared.metadata["high"]
    if allowed := choices(declared):
        for choice in allowed:
            if str(choice) == str(value).lower():
                return choice
        wanted = "one of " + ", ".join(map(str, allowed))
    elif isinstance(value, bool | str) and type(value) in kinds:
        return value
    elif int in kinds or float in kinds:
        whole = int in kinds
        number: Any = value if isinstance(value, Integral if whole else Real) and not isinstance(value, bool) else None
        if number is not None and low <= number <= high and abs(number) != math.inf:
            return int(number) if whole else float(number)
        limits = f" from {low:,} to {high:,}" if high < math.inf else f" of at least {low:,}" if low > -math.inf else ""
        wanted = ("a whole number" if whole else "a number") + limits + (", or text" if str in kinds else "")
    else:
        wanted = "true or false" if bool in kinds else "text"
    raise RelatumError(f"{declared.name} must be {wanted}, but it is {value!r}.")
