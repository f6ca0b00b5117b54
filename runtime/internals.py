"""A check, at import, that the private parts of a package are still as the code that builds on them expects."""

import inspect
from importlib.metadata import version


def require_method(package: str, owner: type, name: str, *parameters: str) -> None:
    """Raises `ImportError` unless `owner` has the method, and its parameters after `self` begin with those given."""
    method = getattr(owner, name, None)
    if method is None or tuple(inspect.signature(method).parameters)[1 : 1 + len(parameters)] != parameters:
        raise _mismatch(package, f"{owner.__name__}.{name}({', '.join(parameters)})")


def require_attributes(package: str, owner: type, *names: str) -> None:
    """Raises `ImportError` unless the constructor of `owner` mentions each of the attributes."""
    for name in names:
        if name not in vars(owner)["__init__"].__code__.co_names:
            raise _mismatch(package, f"{owner.__name__}.{name}")


def _mismatch(package: str, missing: str) -> ImportError:
    return ImportError(
        f"Posthouse does not work with {package} {version(package)}, which has no {missing}."
        " Install Posthouse again, so that it gets a version within the bounds that it declares."
    )
