"""Translate a formula to a tape. Its syntax is checked against a fixed list, and never executed."""

import ast
import functools
import itertools
import math
import re
import warnings
from collections.abc import Sequence

import numpy as np

from gemanrestore.mcmc.formula import tape

CONSTANTS = {"pi": math.pi, "e": math.e, "inf": math.inf}
_PRIMITIVES = {
    "exp": tape.EXP, "log": tape.LOG, "log1p": tape.LOG1P, "abs": tape.ABS, "floor": tape.FLOOR,
    "sin": tape.SIN, "cos": tape.COS, "tan": tape.TAN, "tanh": tape.TANH, "asin": tape.ASIN,
    "acos": tape.ACOS, "atan": tape.ATAN, "erf": tape.ERF, "lgamma": tape.LGAMMA,
}  # fmt: skip
# The other functions, as formulas in their arguments a, b and c.
_DEFINITIONS = {
    "sqrt": "a**0.5",
    "ln": "log(a)",
    "log2": "log(a) / log(2)",
    "log10": "log(a) / log(10)",
    "ceil": "-floor(-a)",
    "sign": "(a > 0) - (a < 0)",
    "sinh": "(exp(a) - exp(-a)) / 2",
    "cosh": "(exp(a) + exp(-a)) / 2",
    "gamma": "exp(lgamma(a)) * (-1)**min(floor(a), 0)",
    "min": "a if a <= b else b if b < a else a + b",  # the sum is NaN if either is
    "max": "a if a >= b else b if b > a else a + b",
    "where": "b if a else c",
}
FUNCTIONS = tuple(sorted(_PRIMITIVES | _DEFINITIONS))

_OPCODES = {
    ast.Add: tape.ADD, ast.Sub: tape.ADD, ast.Mult: tape.MULTIPLY, ast.Div: tape.DIVIDE,
    ast.Pow: tape.POWER, ast.And: tape.MULTIPLY, ast.Or: tape.ADD,
    ast.Lt: tape.LESS, ast.Gt: tape.LESS, ast.LtE: tape.LESS_EQUAL, ast.GtE: tape.LESS_EQUAL,
}  # fmt: skip
_DEFAULT_VARIABLE_PATTERN = re.compile(r"[xyz]|x_?\d{1,4}")
# "#" becomes a syntax error, so that it cannot hide the rest of the formula as a comment.
_TO_PYTHON = str.maketrans(
    {"^": "**", "\N{MINUS SIGN}": "-", "\N{EN DASH}": "-", "\N{MULTIPLICATION SIGN}": "*"}
    | {"·": "*", "²": "**2", "³": "**3", "π": "pi", "≤": "<=", "≥": ">=", "#": "?"}
)
_SYNTAX_HINT = "Write each product with * and each argument in parentheses, as in 0.5*cos(3*x)"


def parse_formula(
    text: str, is_log: bool, variables: Sequence[str] | None
) -> tuple[tuple[str, ...], tape.Tape]:
    """Return the formula's variables, and a tape whose last operation is the log density."""
    tree = _parse_expression(text)
    names = _resolve_variables(tree, variables)
    builder = _TapeBuilder()
    scope = {name: builder.emit(tape.VARIABLE, index) for index, name in enumerate(names)}
    result = builder.visit(tree, scope)
    if not names:
        raise ValueError("the formula has no variable: write it in terms of x")
    builder.emit(tape.WHERE if is_log else tape.LOG, result, result, result)  # WHERE copies it
    return names, np.array(builder.rows, tape.EMPTY_TAPE.dtype)


def _parse_expression(text: str) -> ast.expr:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text.translate(_TO_PYTHON), mode="eval").body
    except SyntaxError as error:
        indices = [i for i, character in enumerate(text) for _ in character.translate(_TO_PYTHON)]
        index = indices[min(error.offset or len(indices), len(indices)) - 1] if text else 0
        is_missing_operator = re.fullmatch(r"invalid \w+ literal", error.msg)
        reason = "no operator after a number" if is_missing_operator else error.msg.split(".")[0]
        raise ValueError(
            f"cannot parse the formula at character {index + 1}, {text[index : index + 12]!r}: "
            f"{reason}. {_SYNTAX_HINT}"
        ) from None


def _resolve_variables(tree: ast.expr, variables: Sequence[str] | None) -> tuple[str, ...]:
    used_names = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    if variables is None:
        default_names = filter(_DEFAULT_VARIABLE_PATTERN.fullmatch, used_names)
        return tuple(sorted(default_names, key=lambda name: (name[0], len(name), name)))
    names = tuple(variables.replace(",", " ").split() if isinstance(variables, str) else variables)
    for name in names:
        if name not in used_names or names.count(name) > 1:
            raise ValueError(f"the variable {name!r} must be listed once, and occur in the formula")
    return names


class _TapeBuilder:
    """Each method appends operations to `rows`, and returns the index of their result."""

    def __init__(self) -> None:
        self.rows: list[tuple[float, ...]] = []

    def emit(self, opcode: int, a: int = 0, b: int = 0, c: int = 0, value: float = 0.0) -> int:
        self.rows.append((opcode, a, b, c, value, 0.0))
        return len(self.rows) - 1

    def emit_constant(self, value: float) -> int:
        return self.emit(tape.CONSTANT, value=float(value))

    def emit_operator(self, operator: ast.AST, left: int, right: int) -> int:
        if isinstance(operator, ast.Sub):
            right = self.emit(tape.MULTIPLY, right, self.emit_constant(-1))
        elif isinstance(operator, ast.Gt | ast.GtE):
            left, right = right, left
        return self.emit(_OPCODES[type(operator)], left, right)

    def emit_call(self, name: str, arguments: list[int]) -> int:
        count = {"min": 2, "max": 2, "where": 3}.get(name, 1)
        if len(arguments) != count:
            plural = "s" * (count > 1)
            raise ValueError(f"{name} takes {count} argument{plural}; got {len(arguments)}")
        if name in _PRIMITIVES:
            return self.emit(_PRIMITIVES[name], arguments[0], arguments[0])
        scope = dict(zip("abc", arguments, strict=False))
        return self.visit(_parse_expression(_DEFINITIONS[name]), scope)

    def visit(self, node: ast.expr, scope: dict[str, int]) -> int:
        """Iterate down a chain such as a + b + c, since recursion would limit its length."""
        operations = []
        while isinstance(node, ast.BinOp) and type(node.op) in _OPCODES:
            operations.append(node)
            node = node.left
        result = self.visit_operand(node, scope)
        for operation in reversed(operations):
            result = self.emit_operator(operation.op, result, self.visit(operation.right, scope))
        return result

    def visit_operand(self, node: ast.expr, scope: dict[str, int]) -> int:
        visit = functools.partial(self.visit, scope=scope)
        match node:
            case ast.Constant(int() | float() as value):
                return self.emit_constant(value)
            case ast.Name(name) if name in scope or name in CONSTANTS:
                return scope[name] if name in scope else self.emit_constant(CONSTANTS[name])
            case ast.Name(name):
                raise ValueError(
                    f"unknown name {name!r} in the formula. The variables are x, y, z and x1, x2, "
                    f"..., unless you specify others. {_SYNTAX_HINT}"
                )
            case ast.UnaryOp(ast.UAdd(), operand):
                return visit(operand)
            case ast.UnaryOp(ast.USub(), operand):
                return self.emit(tape.MULTIPLY, visit(operand), self.emit_constant(-1))
            case ast.Compare(left, operators, rest) if set(map(type, operators)) <= set(_OPCODES):
                pairs = zip(operators, itertools.pairwise(map(visit, [left, *rest])), strict=True)
                tests = [self.emit_operator(operator, *pair) for operator, pair in pairs]
                return functools.reduce(functools.partial(self.emit, tape.MULTIPLY), tests)
            case ast.BoolOp(operator, operands):
                one, zero = self.emit_constant(1), self.emit_constant(0)
                tests = [self.emit(tape.WHERE, visit(operand), one, zero) for operand in operands]
                total = functools.reduce(functools.partial(self.emit_operator, operator), tests)
                return self.emit(tape.LESS, zero, total)
            case ast.IfExp(test, body, alternative):
                return self.emit(tape.WHERE, visit(test), visit(body), visit(alternative))
            case ast.Call(ast.Name(name), arguments, []) if name.lower() in FUNCTIONS:
                return self.emit_call(name.lower(), list(map(visit, arguments)))
            case ast.Tuple():
                raise ValueError("the formula has an unexpected comma: write a decimal as 0.5")
            case ast.Call(function, _, []):
                raise ValueError(
                    f"{ast.unparse(function)[:60]!r} is not a function that a formula may call "
                    f"(is a * missing?). The functions are {', '.join(FUNCTIONS)}"
                )
        raise ValueError(f"a formula may not contain {ast.unparse(node)[:60]!r}")
