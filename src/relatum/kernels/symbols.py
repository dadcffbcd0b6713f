"""Trace a small PyTorch formula into an expression, which can be differentiated, evaluated and written as source."""

import operator
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any, NamedTuple

import torch
from torch import Tensor

from relatum.errors import RelatumError


@dataclass(frozen=True, order=True)
class Block:
    """The `index`th of `count` equal slices of the columns of the input called `input`."""

    input: str
    index: int = 0
    count: int = 1

    def __str__(self) -> str:
        return f"{self.input}_{self.index}of{self.count}" if self.count > 1 else self.input

    def of(self, inputs: Mapping[str, Tensor]) -> Tensor:
        """This block of the inputs, as a view."""
        whole = inputs[self.input]
        if self.count == 1:
            return whole
        width = whole.shape[-1] // self.count
        return whole.narrow(-1, self.index * width, width)


def _forward(op: str) -> Callable[..., "Symbol"]:
    return lambda *args: Symbol(op, args)


def _reflected(op: str) -> Callable[..., "Symbol"]:
    return lambda self, other: Symbol(op, (other, self))


@dataclass(frozen=True)
class Symbol:
    """Stands in for a tensor while a formula is traced. Its methods are all that a formula may use."""

    op: str
    args: tuple[Any, ...]

    __add__, __radd__ = _forward("add"), _reflected("add")
    __sub__, __rsub__ = _forward("sub"), _reflected("sub")
    __mul__, __rmul__ = _forward("mul"), _reflected("mul")
    __truediv__, __rtruediv__ = _forward("div"), _reflected("div")
    __neg__, abs, sqrt, rsqrt = _forward("neg"), _forward("abs"), _forward("sqrt"), _forward("rsqrt")
    exp, log, sin, cos = _forward("exp"), _forward("log"), _forward("sin"), _forward("cos")

    def square(self) -> "Symbol":
        return self * self

    def clamp(self, min: float | None = None, max: float | None = None) -> "Symbol":
        """As in PyTorch, a NaN stays a NaN, so that a diverged model cannot hide behind a bound."""
        raised = self if min is None else below(self, min, min, self)
        return raised if max is None else below(max, raised, max, raised)

    def sum(self, dim: int) -> "Symbol":
        _require_last(dim)
        return Symbol("sum", (self,))

    def chunk(self, chunks: int, dim: int) -> tuple["Symbol", ...]:
        _require_last(dim)

        def piece(node: Any, index: int) -> Any:
            if isinstance(node, Block):
                return Block(node.input, node.index * chunks + index, node.count * chunks)
            return Symbol(node.op, tuple(piece(arg, index) for arg in node.args)) if isinstance(node, Symbol) else node

        return tuple(piece(self, index) for index in range(chunks))

    @property
    def blocks(self) -> tuple[Block, ...]:
        """The blocks that this expression reads, in a fixed order."""
        return Formula((self,)).blocks


def _require_last(dim: int) -> None:
    if dim != -1:
        raise RelatumError(f"A fused formula works along the last dimension: pass -1, not {dim}.")


def variable(block: Block | str) -> Symbol:
    """The symbol for one block, or for a whole input."""
    return Symbol("block", (Block(block) if isinstance(block, str) else block,))


def below(left: Any, right: Any, then: Any, otherwise: Any) -> Symbol:
    """`then` where `left < right`, and `otherwise` elsewhere."""
    return Symbol("below", (left, right, then, otherwise))


class Operation(NamedTuple):
    source: str
    """How it is written in a kernel. Each backend defines the functions that are named here."""
    plain: Callable[..., Any]
    """The same in PyTorch."""
    gradients: Callable[..., tuple[Any, ...]]
    """From the gradient of the result, the result and the arguments: the gradient of each argument."""


OPERATIONS = {
    "add": Operation("{} + {}", operator.add, lambda g, y, a, b: (g, g)),
    "sub": Operation("{} - {}", operator.sub, lambda g, y, a, b: (g, -g)),
    "mul": Operation("{} * {}", operator.mul, lambda g, y, a, b: (g * b, g * a)),
    "div": Operation("{} / {}", operator.truediv, lambda g, y, a, b: (g / b, -g * y / b)),
    "neg": Operation("-{}", operator.neg, lambda g, y, a: (-g,)),
    "abs": Operation("absolute({})", torch.abs, lambda g, y, a: (below(a, 0.0, -g, g),)),
    "sqrt": Operation("sqrt({})", torch.sqrt, lambda g, y, a: (0.5 * g * a.rsqrt(),)),
    "rsqrt": Operation("rsqrt({})", torch.rsqrt, lambda g, y, a: (-0.5 * g * y * y * y,)),
    "exp": Operation("exp({})", torch.exp, lambda g, y, a: (g * y,)),
    "log": Operation("log({})", torch.log, lambda g, y, a: (g / a,)),
    "sin": Operation("sin({})", torch.sin, lambda g, y, a: (g * a.cos(),)),
    "cos": Operation("cos({})", torch.cos, lambda g, y, a: (-g * a.sin(),)),
    "below": Operation(
        "below({}, {}, {}, {})",
        lambda a, b, then, otherwise: torch.where(a < b, then, otherwise),
        lambda g, y, a, b, then, otherwise: (None, None, below(a, b, g, 0.0), below(a, b, 0.0, g)),
    ),
}


def evaluate(node: Any, inputs: Mapping[str, Tensor]) -> Any:
    """The value of an expression, in plain PyTorch."""
    known: dict[Symbol, Tensor] = {}
    for each in Formula((node,)).nodes:
        args = [known[arg] if isinstance(arg, Symbol) else arg for arg in each.args]
        if each.op == "block":
            known[each] = each.args[0].of(inputs)
        else:
            known[each] = known[each.args[0]].sum(-1) if each.op == "sum" else OPERATIONS[each.op].plain(*args)
    return known[node]


def _literal(number: float) -> str:
    """A number as source. Infinity has no name in a kernel, but a literal that is too large rounds to it."""
    return repr(float(number)).replace("inf", "1e999")


@dataclass(frozen=True)
class Formula:
    """Expressions that are computed together, element by element."""

    results: tuple[Symbol, ...]

    @cached_property
    def nodes(self) -> tuple[Symbol, ...]:
        """Each distinct subexpression, after those that it needs."""
        seen: dict[Symbol, None] = {}

        def visit(nodes: Iterable[Any]) -> None:
            for node in nodes:
                if isinstance(node, Symbol) and node not in seen:
                    visit(node.args)
                    seen[node] = None

        visit(self.results)
        return tuple(seen)

    @cached_property
    def blocks(self) -> tuple[Block, ...]:
        """The blocks that are read, in a fixed order."""
        return tuple(sorted(node.args[0] for node in self.nodes if node.op == "block"))

    def gradient(self, upstream: Iterable[Symbol], blocks: Iterable[Block]) -> "Formula":
        """The gradient of each of `blocks`, given the gradient of each result, by reverse accumulation."""
        shares: dict[Symbol, list[Symbol]] = {node: [] for node in self.nodes}
        for result, gradient in zip(self.results, upstream, strict=True):
            shares[result].append(gradient)
        for node in reversed(self.nodes):
            if node.op != "block" and shares[node]:
                gradients = OPERATIONS[node.op].gradients(reduce(operator.add, shares[node]), node, *node.args)
                for arg, gradient in zip(node.args, gradients, strict=True):
                    if isinstance(arg, Symbol) and gradient is not None:
                        shares[arg].append(gradient)
        return Formula(tuple(reduce(operator.add, shares[variable(block)]) for block in blocks))

    @cached_property
    def source(self) -> str:
        """The body of a function that takes the blocks by name and returns a tuple, valid in Numba and in Triton."""
        names: dict[Symbol, str] = {}
        lines: list[str] = []
        for node in self.nodes:
            if node.op == "block":
                names[node] = str(node.args[0])
            elif node.op == "sum":
                raise RelatumError("A fused formula cannot hold a sum here. Compute it first, and pass it as a part.")
            else:
                args = [names[arg] if isinstance(arg, Symbol) else _literal(arg) for arg in node.args]
                names[node] = f"t{len(lines)}"
                lines.append(f"{names[node]} = {OPERATIONS[node.op].source.format(*args)}")
        return "\n".join([*lines, f"return ({''.join(f'{names[result]}, ' for result in self.results).strip()})"])

    def __hash__(self) -> int:
        return hash(self.source)  # A kernel is looked up by its formula on every call; a string keeps its hash.


def trace(function: Callable[..., Any], inputs: Iterable[str]) -> Formula:
    """The formula of a function that takes a tensor for each of the named inputs and returns a tuple of them."""
    return Formula(function(*map(variable, inputs)))
