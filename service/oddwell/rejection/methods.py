"""The rejection methods by name. Each is imported only when it is asked for."""

from collections.abc import Mapping
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, get_type_hints

from oddwell.errors import InputError

if TYPE_CHECKING:
    from oddwell.rejection.base import Rejector

METHODS = {
    "prototype": "prototype:PrototypeRejector",
    "gmm": "gmm:MixtureRejector",
    "cnn-ro": "baselines:CostRejector",
    "cnn-a": "baselines:AbsoluteRejector",
    "cnn-r": "baselines:RelativeRejector",
    "cnn-max": "baselines:ForcedChoice",
    "dont-know": "dont_know:DontKnowRejector",
    "chow": "chow:ChowRejector",
}
DEFAULT_METHOD = "prototype"


def make_rejector(
    method: str, false_reject: float, options: Mapping[str, object] = {}
) -> "Rejector":
    """Build an unfitted method. One whose thresholds follow no rate ignores `false_reject`."""
    if method not in METHODS:
        raise InputError(f"There is no method {method!r}. Choose from {', '.join(METHODS)}.")
    if not 0 < false_reject < 1:
        raise InputError(
            f"The false-reject share must lie between 0 and 1, such as 0.05, not {false_reject}."
        )
    kind = resolve_name(f"oddwell.rejection.{METHODS[method]}")
    types = get_type_hints(kind.__init__, include_extras=True)
    types.pop("return", None)
    settings = {"false_reject": false_reject} if types.pop("false_reject", None) else {}
    return kind(**settings, **_checked(method, options, types))


def _checked(
    method: str, options: Mapping[str, object], types: Mapping[str, Any]
) -> dict[str, object]:
    from pydantic import TypeAdapter, ValidationError

    checked: dict[str, object] = {}
    for key, value in options.items():
        name = key.replace("-", "_")
        if name not in types:
            choices = f"Choose from {', '.join(types)}." if types else "It takes none."
            raise InputError(f"Method {method} has no option {key!r}. {choices}")
        try:
            checked[name] = TypeAdapter(types[name]).validate_python(value, strict=True)
        except ValidationError as error:
            wanted = " or ".join(e["msg"].removeprefix("Input should be ") for e in error.errors())
            raise InputError(
                f"Option {key} of method {method} cannot be {value!r}. It should be {wanted}."
            ) from None
    return checked
