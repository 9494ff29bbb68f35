"""Method calls on ``NamedTuple`` instances in compiled code, which Numba itself lacks."""

import inspect
from annotationlib import Format
from types import FunctionType
from typing import Any

from numba import types
from numba.extending import lower_builtin, overload_method

from gemanrestore._jit.decorators import INLINED_CALLEE_OPTIONS, STATIC_DISPATCH_FUNCTIONS


def jit_methods[T](interface: type[T]) -> type[T]:
    """Let compiled code call the public methods of `interface` on any ``NamedTuple`` that has them.

    `interface` is a ``Protocol`` or a ``NamedTuple``. A call is resolved from the instance's class
    at compile time, and inlined. All methods of one name must have the same parameters.
    """
    for name, declaration in vars(interface).items():
        if isinstance(declaration, FunctionType) and not name.startswith("_"):
            _register_method(name, declaration)
    return interface


def _register_method(name: str, declaration: FunctionType) -> None:
    def resolve_method(owner: Any, *_: Any) -> Any:
        return getattr(owner.instance_class, name)

    # Numba binds a call's arguments and defaults to this signature.
    signature = inspect.signature(declaration, annotation_format=Format.STRING)
    resolve_method.__signature__ = signature  # type: ignore[attr-defined]
    options = {"jit_options": INLINED_CALLEE_OPTIONS, "strict": False}
    overload_method(types.BaseNamedTuple, name, **options)(resolve_method)
    STATIC_DISPATCH_FUNCTIONS.append(resolve_method)

    # Numba tests the receiver's type for truth, and so omits a receiver that has no fields.
    @lower_builtin((types.BaseNamedTuple, name), types.NamedTuple, types.VarArg(types.Any))  # type: ignore[untyped-decorator]
    def generate_call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if len(signature.args[0]) == 0:
            arguments = context.make_tuple(builder, signature.args[0], ()), *arguments
        function_type = context.typing_context.resolve_value_type(resolve_method)
        signature = function_type.get_call_type(context.typing_context, signature.args, {})
        call = context.get_function(function_type, signature)
        context.add_linking_libs(getattr(call, "libs", ()))
        return call(builder, arguments)
