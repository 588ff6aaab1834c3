"""Counters that several threads share while they run one kernel. Only kernels can call these."""

from typing import Any

from numba import types
from numba.extending import intrinsic


def _counter(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.gep(context.make_array(signature.args[0])(context, builder, arguments[0]).data, [arguments[1]])


@intrinsic  # type: ignore[untyped-decorator]
def count_up(typing_context: Any, counters: Any, index: Any) -> Any:
    """Add 1 to a 64-bit counter, and return what it was. Whoever reads the new value sees this thread's writes."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        one = context.get_constant(types.int64, 1)
        return builder.atomic_rmw("add", _counter(context, builder, signature, arguments), one, "acq_rel")

    return types.int64(counters, types.intp), generate


@intrinsic  # type: ignore[untyped-decorator]
def current(typing_context: Any, counters: Any, index: Any) -> Any:
    """Read a 64-bit counter that other threads may be changing."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load_atomic(_counter(context, builder, signature, arguments), "acquire", 8)

    return types.int64(counters, types.intp), generate
