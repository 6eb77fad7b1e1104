"""The array API standard's namespace, on the kernels of a session or a graph."""

import functools
import math
import types
import weakref
from typing import Any

from tensord.array_api import (
    creation,
    dtypes,
    elementwise,
    indexing,
    linalg,
    manipulation,
    products,
    reductions,
    searching,
)
from tensord.resident import Device, Resident

VERSION = "2024.12"

_MODULES = (creation, dtypes, elementwise, indexing, manipulation, products, reductions, searching)
_MEMBERS: dict[str, Any] = {
    "__array_api_version__": VERSION,
    "e": math.e,
    "inf": math.inf,
    "nan": math.nan,
    "newaxis": None,
    "pi": math.pi,
    "linalg": linalg,
    **dtypes.DTYPES,
    **{name: getattr(module, name) for module in _MODULES for name in module.__all__},
}


class Namespace(types.ModuleType):
    """Makes new arrays on one device, unless a call names another."""

    def __init__(self, device: Device) -> None:
        super().__init__(__name__, __doc__)
        vars(self).update(_MEMBERS)
        vars(self).update({name: _on(device, _MEMBERS[name]) for name in creation.FROM_NOTHING})
        self.__array_namespace_info__ = functools.partial(dtypes.Info, device)


def namespace_of(device: Device) -> Any:
    """The same one for as long as anyone holds it. A device that held it could not be freed."""
    namespace = device._namespace and device._namespace()
    if namespace is None:
        namespace = Namespace(device)
        device._namespace = weakref.ref(namespace)
    return namespace


def _on(default: Device, function: Any) -> Any:
    @functools.wraps(function)
    def make(*arguments: Any, device: Device | None = None, **named: Any) -> Any:
        source = arguments[0] if arguments else None
        device = device or (source.device if isinstance(source, Resident) else default)
        return function(*arguments, device=device, **named)

    return make
