"""The types of a compiled function's arguments, as plain data that JSON can hold."""

from pkgutil import resolve_name
from typing import Any

import numpy as np
from numba.core import types as numba_types
from numba.np.numpy_support import from_dtype

types: Any = numba_types  # its annotations lack most attributes


def describe(kind: Any) -> Any:
    """Describe a numba type. `rebuild` reverses this for numbers, records, arrays and tuples."""
    if isinstance(kind, types.Array):
        return ["array", describe(kind.dtype), kind.ndim, kind.layout, not kind.mutable, kind.aligned]
    if isinstance(kind, types.Record):
        dtype = kind.dtype
        fields = [[name, dtype[name].base.name, dtype[name].shape, kind.offset(name)] for name in dtype.names]
        return ["record", fields, kind.size, kind.aligned]
    if isinstance(kind, types.BaseNamedTuple):
        name = f"{kind.instance_class.__module__}:{kind.instance_class.__qualname__}"
        return ["named", name, dict(zip(kind.fields, map(describe, kind), strict=True))]
    if isinstance(kind, types.BaseTuple):
        return ["tuple", *map(describe, kind)]
    return str(kind)


def rebuild(description: Any) -> Any:
    match description:
        case ["array", item, ndim, layout, readonly, aligned]:
            return types.Array(rebuild(item), ndim, layout, readonly=readonly, aligned=aligned)
        case ["record", fields, size, aligned]:
            names, bases, shapes, offsets = zip(*fields, strict=True)
            formats = list(zip(bases, map(tuple, shapes), strict=True))
            parts: Any = {"names": names, "formats": formats, "offsets": offsets, "itemsize": size}
            return from_dtype(np.dtype(parts, align=aligned))
        case ["named", name, fields]:
            named = resolve_name(name)
            return types.BaseTuple.from_types([rebuild(fields[field]) for field in named._fields], named)
        case ["tuple", *items]:
            return types.BaseTuple.from_types(list(map(rebuild, items)))
    return from_dtype(np.dtype(description))
