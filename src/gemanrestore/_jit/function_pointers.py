"""Let a compiled sampler call a function that it was not compiled with.

A *function pointer* is the function itself when the sampler is interpreted, and the address of its
machine code when the sampler is compiled. An address is only an integer, so one cached sampler
serves every target. 0 is the null pointer.
"""

# mypy: allow-untyped-calls

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import njit, typeof, types
from numba.core import cgutils
from numba.core.errors import NumbaError
from numba.extending import intrinsic, is_jitted

from gemanrestore._jit import jit_overload

type Array = np.typing.NDArray[np.float64]
type Function = Callable[..., Any]
type FunctionPointer = Any

_numba_types: dict[object, types.Type] = {}


def call(pointer: FunctionPointer, *arguments: Any) -> float:
    """Call a function that returns a float."""
    return pointer(*arguments)  # type: ignore[no-any-return]


def call_or_nan(pointer: FunctionPointer, *arguments: Any) -> float:
    """Call a function that returns a float, and return NaN if its arithmetic raises an error."""
    try:
        return pointer(*arguments)  # type: ignore[no-any-return]
    except (ArithmeticError, ValueError) as error:
        pointer.last_error = error
        return math.nan


def _implement_indirect_call(declaration: Function, propagate_errors: bool) -> None:
    def type_call(_: Any, address: Any, arguments: Any) -> Any:
        def generate_code(context: Any, builder: Any, _: Any, values: Any) -> Any:
            convention, signature = context.call_conv, (types.float64, tuple(arguments))
            pointer_type = convention.get_function_type(*signature).as_pointer()
            function = builder.inttoptr(values[0], pointer_type)
            operands = cgutils.unpack_tuple(builder, values[1])
            status, result = convention.call_function(builder, function, *signature, operands)
            if propagate_errors:
                with cgutils.if_unlikely(builder, status.is_error):
                    convention.return_status_propagate(builder, status)
            return builder.select(status.is_error, result.type(math.nan), result)

        return types.float64(address, arguments), generate_code

    call_address: Any = intrinsic(type_call)
    jit_overload(declaration)(lambda *_: lambda address, *values: call_address(address, values))


_implement_indirect_call(call, propagate_errors=True)
_implement_indirect_call(call_or_nan, propagate_errors=False)


def are_compiled(*functions: Any) -> bool:
    """Return whether all `functions`, apart from None, can run on threads without the GIL."""
    unsafe = ("forceobj", "parallel")  # Numba may abort when two threads enter a parallel function
    return all(is_jitted(f) and not any(map(f.targetoptions.get, unsafe)) for f in functions if f)


def _get_numba_type(value: Any) -> types.Type:
    """Return ``numba.typeof(value)``, which is slow, from a cache.

    An array must be C-contiguous, and the class of a named tuple must determine its fields' types.
    """
    if (key := _compute_type_key(value)) not in _numba_types:
        _numba_types[key] = typeof(value)
    return _numba_types[key]


def _compute_type_key(value: Any) -> object:
    if type(value) is tuple:
        return tuple(map(_compute_type_key, value))
    return type(value), getattr(value, "dtype", None), getattr(value, "ndim", None)


def specialize_function(function: Any, *arguments: Any) -> Function:
    """Return `function` compiled for the types of `arguments`, with no dispatch on each call."""
    return _compile_function(function, arguments, types.none).entry_point  # type: ignore[no-any-return]


def get_address(function: Any, *arguments: Any) -> int:
    """Return the address of a Numba function, compiled for the types of the example `arguments`.

    The function must return a float, and outlive the address.
    """
    compiled = _compile_function(function, arguments, types.float64)
    assert compiled.signature.return_type == types.float64
    return _find_symbol(compiled.library, compiled.fndesc.llvm_func_name)


def _compile_function(function: Any, arguments: tuple[Any, ...], return_type: Any) -> Any:
    argument_types = tuple(map(_get_numba_type, arguments))
    if argument_types not in function.overloads:
        function.compile(return_type(*argument_types))
    return function.overloads[argument_types]


@functools.cache
def _find_symbol(library: Any, name: str) -> int:
    return int(library.get_pointer_to_function(name))


def make_function_pointer(
    function: Any, arguments: tuple[Any, ...], is_compiled: bool, used: slice = slice(None)
) -> FunctionPointer:
    """Return a pointer to ``adapter(out, arguments)``, which wraps a user's function or None.

    The adapter stores ``function(*arguments[used])`` in `out`, and returns the sum of `out`. That
    is finite only if the result is finite and has the right size. Here `arguments` are examples,
    whose types the adapter is compiled for.
    """
    if function is None or not is_compiled:
        return 0 if function is None else _create_adapter(function, used)
    argument_types = tuple(map(_get_numba_type, arguments[used]))
    try:
        if not function.overloads:
            function.get_call_template(argument_types, {})  # compiles it
        adapter = _compile_adapter(function, used, next(iter(function.overloads.values())).library)
        return get_address(adapter, np.empty(0), arguments)
    except NumbaError as error:
        raise ValueError(
            f"Numba cannot compile {function.__name__} as a function that takes "
            f"({', '.join(map(str, argument_types))}) and returns numbers"
        ) from error


def _create_adapter(function: Function, used: slice) -> Function:
    start, stop, _ = used.indices(2)
    return lambda out, arguments: _store_result(out, function(*arguments[start:stop]))


@functools.cache  # which also keeps the adapter alive
def _compile_adapter(function: Function, used: slice, _library: object) -> Any:
    """Return a compiled adapter. `_library` is in the cache key, as ``recompile()`` replaces it."""
    # No fast-math flag is set, because the user's function would inherit it.
    options: Any = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return njit(**options)(_create_adapter(function, used))


def _store_result(out: Array, value: Any) -> float:
    if isinstance(value, float) and out.size == 1:
        out[0] = value
        return float(value)
    values = np.asarray(value, float)
    if values.size != out.size or np.ma.is_masked(value):
        return math.nan
    out[:] = values.ravel()
    return float(np.add.reduce(out))


@jit_overload(_store_result, _nrt=True)
def _select_store_result(out: Any, value: Any) -> Function:
    def store_scalar(out: Array, value: Any) -> Any:
        out[0] = value
        return out[0] if out.size == 1 else math.nan

    def store_array(out: Array, value: Any) -> float:
        if value.size != out.size:
            return math.nan
        total = 0.0
        for i in range(out.size):
            out[i] = value.flat[i]
            total += out[i]
        return total

    if isinstance(value, types.NoneType):
        return lambda out, value: math.nan
    if isinstance(value, types.BaseTuple | types.List):
        return lambda out, value: _store_result(out, np.array(value))
    return store_array if isinstance(value, types.Array) else store_scalar
