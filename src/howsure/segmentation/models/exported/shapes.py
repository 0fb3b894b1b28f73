"""The input shapes for which an exported graph is valid.

Export records one path through the network's code. Another shape could have taken another path,
so the graph would give a wrong result for it with no error.
"""

import ast
import math
import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from howsure.segmentation.models.exported.operators import SIZE_FUNCTIONS

_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.USub: operator.neg,
    ast.Not: operator.not_,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.And: all,
    ast.Or: any,
}
_FUNCTIONS: dict[str, Callable[..., Any]] = SIZE_FUNCTIONS | {
    "Integer": int,
    "Add": lambda *terms: sum(terms),
    "Mul": lambda *factors: math.prod(factors),
}


@dataclass(frozen=True)
class Dimension:
    """The sizes `step` × n + `offset`. Dimensions with one `symbol` share their n."""

    offset: int
    step: int = 0
    symbol: str = ""
    minimum: int = 0
    maximum: float = math.inf

    @classmethod
    def parse(cls, size: Mapping[str, Any], ranges: Mapping[str, Any]) -> "Dimension":
        if "as_int" in size:
            return cls(size["as_int"])
        tree = ast.parse(size["as_expr"]["expr_str"], mode="eval").body
        constants = (node.value for node in ast.walk(tree) if isinstance(node, ast.Constant))
        [symbol] = {value for value in constants if isinstance(value, str)}
        offset, at_one = (_evaluate(tree, symbol_value=n) for n in (0, 1))
        minimum, maximum = ranges[symbol]["min_val"] or 0, ranges[symbol]["max_val"] or math.inf
        # As in torch, a minimum of 2 is an artefact of tracing, and admits 0 and 1.
        return cls(offset, at_one - offset, symbol, minimum if minimum > 2 else 0, maximum)


@dataclass(frozen=True)
class InputConstraints:
    dimensions: Sequence[Dimension]
    guards: Sequence[str]
    """Conditions such as `L['x'].size()[2] % 2 == 0`."""

    def find_violation(self, shape: Sequence[int]) -> str | None:
        """The first constraint that `shape` breaks, if any."""
        if len(shape) != len(self.dimensions):
            return f"the input must have {len(self.dimensions)} axes"
        symbol_values: dict[str, int] = {}
        for axis, (size, allowed) in enumerate(zip(shape, self.dimensions, strict=True)):
            if not allowed.step:
                if size != allowed.offset:
                    return f"axis {axis} must have size {allowed.offset}"
                continue
            n, remainder = divmod(size - allowed.offset, allowed.step)
            if remainder or not allowed.minimum <= n <= allowed.maximum:
                return (
                    f"axis {axis} must have size {allowed.step} × n + {allowed.offset}, for n from "
                    f"{allowed.minimum} to {allowed.maximum}"
                )
            if symbol_values.setdefault(allowed.symbol, n) != n:
                return f"axis {axis} is tied to the size of an earlier axis"
        for guard in self.guards:
            if not _evaluate(ast.parse(guard, mode="eval").body, shape):
                return f"`{guard[:200]}` must hold"
        return None


def _evaluate(tree: ast.expr, shape: Sequence[int] = (), symbol_value: int = 0) -> Any:
    """The value of arithmetic on sizes. Any other expression raises a ValueError."""

    def visit(node: ast.expr) -> Any:
        match node:
            case ast.Constant(int() | float() as number):
                return number
            case ast.Subscript(ast.Call(ast.Attribute(attr="size")), ast.Constant(int() as axis)):
                return shape[axis]
            case ast.Call(ast.Name("Symbol")):
                return symbol_value
            case ast.Call(function, arguments) if ast.unparse(function) in _FUNCTIONS:
                return _FUNCTIONS[ast.unparse(function)](*map(visit, arguments))
            case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
                return _OPERATORS[type(op)](visit(operand))
            case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]) if (
                type(op) in _OPERATORS
            ):
                return _OPERATORS[type(op)](visit(left), visit(right))
            case ast.BoolOp(connective, operands):
                return _OPERATORS[type(connective)](map(visit, operands))
        raise ValueError(f"unsupported shape expression `{ast.unparse(node)[:200]}`")

    return visit(tree)
