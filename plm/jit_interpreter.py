"""Running a compiled function's source in Python, with the same result, for work too small to compile for.

The source is rewritten so that its arithmetic is numba's: 64-bit integers that wrap, and float32 that meets
a constant as a float64. What Python cannot match bit for bit, such as `math.log` or an intrinsic, is compiled
by itself, which is quick. Each store is journalled, so that a call that proves too long can be taken back.

One difference remains. Where two branches give a variable different types, numba widens both, and here each
keeps its own. So cast a float32 that meets a float64 or an integer in that way.
"""

import ast
import builtins
import heapq
import inspect
import itertools
import math
import operator
import textwrap
import threading
import time
from collections.abc import Callable
from functools import cache, partial, reduce
from types import ModuleType
from typing import Any

import numba
import numpy as np
from numba.np.numpy_support import as_dtype

from plm.jit_target import Compiled
from plm.memory import collector_paused

_OPERATORS = {
    "Add": operator.add, "Sub": operator.sub, "Mult": operator.mul, "Div": operator.truediv,
    "FloorDiv": operator.floordiv, "Mod": operator.mod, "Pow": operator.pow, "LShift": operator.lshift,
    "RShift": operator.rshift, "BitAnd": operator.and_, "BitOr": operator.or_, "BitXor": operator.xor,
}  # fmt: skip
_SAME_IN_PYTHON = (len, abs, bool, enumerate, math.isnan, np.empty, np.zeros, heapq.heappush, heapq.heappop)
_VIEWS = (np.ndarray, np.void)
_NUMPY_TYPES: dict[type, Any] = {int: np.int64, float: np.float64, bool: np.bool}

_LEAST_SECONDS = 0.04  # of any function's allowance
_BYTES_FOR_A_SECOND = 10_000  # of bytecode. Code of three times the size is allowed nine times as long
_SECONDS_PER_CALL = 0.001  # to find the arguments' types and look for stored code
_QUICKEST_TURN = 1e-6  # seconds for a turn of a loop
_TURNS_PER_CHECK = 256


class GaveUpError(Exception):
    """The function should be compiled. Its arguments are as they were before the call."""


class _Call:
    """The call that is being interpreted. Threads take turns, as Python would make them do anyway."""

    turn = threading.Lock()

    deadline: float  # by the thread's own clock
    journal: list[tuple[Any, Any, Any]]  # what was written to, where, and what it held
    saved: set[int]  # the ids of the arrays that are in the journal whole

    def __setitem__(self, place: tuple[Any, Any], value: Any) -> None:
        target, key = place
        if isinstance(target, _VIEWS):
            old = target[key]
            self.journal.append((target, key, old.copy() if isinstance(old, _VIEWS) else old))
        try:
            target[key] = value
        except OverflowError:  # compiled code keeps the low bits
            target[key] = np.asarray(value).astype(old.dtype)

    def save(self, value: Any) -> None:
        """Journal the arrays of an argument, since compiled code may write to them."""
        if isinstance(value, tuple):
            for part in value:
                self.save(part)
        elif isinstance(value, np.ndarray) and value.flags.writeable and id(value) not in self.saved:
            self.saved.add(id(value))
            self.journal.append((value, ..., value.copy()))


_call = _Call()
_is_time_to_check = itertools.cycle([False] * (_TURNS_PER_CHECK - 1) + [True]).__next__


def _check(turns: int) -> None:
    """Give up unless there is time for so many turns of a loop."""
    if time.thread_time() + turns * _QUICKEST_TURN > _call.deadline:
        raise GaveUpError


def _range(*bounds: Any) -> range:
    if len(turns := range(*bounds)) > _TURNS_PER_CHECK:
        _check(len(turns))
    return turns


def _result_type(operation: Any, left: Any, right: Any) -> Any:
    """Return the scalar type that numba computes in."""
    common = np.result_type(left, right)
    if operation in (min, max) or "f" in (kinds := np.dtype(left).kind + np.dtype(right).kind):
        return common.type
    if operation is operator.truediv:
        return np.float64
    if kinds == "bb" and operation in (operator.and_, operator.or_, operator.xor):
        return np.bool
    is_unsigned = kinds[0] == "u" if operation in (operator.lshift, operator.rshift) else kinds == "uu"
    return np.uint64 if is_unsigned else np.int64


def _for_types(operation: Any, *given: type) -> Callable[[Any, Any], Any]:
    left, right = (_NUMPY_TYPES.get(each, each) for each in given)
    if not (issubclass(left, np.generic) and issubclass(right, np.generic)):
        return operation
    result = _result_type(operation, left, right)
    if np.result_type(left, right, result) != result:  # a uint64 has met a signed integer
        return lambda a, b: operation(result(left(a)), result(right(b)))
    if given == (result, result) or (result in given and operation not in (min, max)):
        return operation
    one = result(1)  # multiplying by it widens far quicker than a cast does
    return lambda a, b: operation(one * a, one * b)


def _binary(operation: Any) -> Callable[[Any, Any], Any]:
    choose: Any = cache(partial(_for_types, operation))
    return lambda left, right: choose(type(left), type(right))(left, right)


def _typed(value: Any) -> Any:
    """Give one of Python's numbers the type that numba would."""
    return _NUMPY_TYPES[type(value)](value) if type(value) in _NUMPY_TYPES else value


def _attribute(owner: Any, name: str) -> Any:
    return owner[name] if type(owner) is np.void else _typed(getattr(owner, name))


def _as_type(kind: Any, value: Any) -> Any:
    """Undo numba's conversion of a result to Python's numbers."""
    if isinstance(kind, numba.types.BaseTuple):
        parts: Any = kind
        return tuple(map(_as_type, parts, value))
    return as_dtype(kind).type(value) if isinstance(kind, numba.types.Number) else value


def _compiled_alone(function: Any) -> Callable[..., Any]:
    """Compile an intrinsic or a library's function. It may not write to its arguments."""
    compiled: Any = Compiled(lambda arguments: function(*arguments), {})
    results: dict[tuple[Any, ...], Any] = {}

    def call(*arguments: Any) -> Any:
        if (key := tuple([getattr(each, "dtype", type(each)) for each in arguments])) not in results:
            start, types = time.thread_time(), (numba.typeof(arguments),)
            compiled.compile(types)
            results[key] = compiled.overloads[types].signature.return_type
            _call.deadline += time.thread_time() - start
        return _as_type(results[key], compiled(arguments))

    return call


def _call_vectorised(function: Compiled, *arguments: Any) -> None:
    _call.save(arguments)
    if function(*arguments) is not None:
        raise TypeError("a vectorised function must leave its results in its arguments")


@cache
def _callee(function: Any) -> Callable[..., Any]:
    """Return what interpreted code calls in this function's place."""
    if isinstance(function, Compiled):
        if getattr(function, "is_vectorised", False):
            return partial(_call_vectorised, function)
        return _translate(function.py_func)
    if function in (min, max):
        pair = _binary(function)
        return lambda *values: reduce(pair, values)
    if function is range:
        return _range
    if function in _SAME_IN_PYTHON or isinstance(function, type):
        return _NUMPY_TYPES.get(function, function)
    return _compiled_alone(function)


class _Rewriter(ast.NodeTransformer):
    """Rewrites one function. Its constants and globals become entries of `namespace`."""

    def __init__(self, function: Any) -> None:
        self._visible = vars(builtins) | function.__globals__
        self._locals = {*function.__code__.co_varnames, *function.__code__.co_cellvars}
        self.namespace: dict[str, Any] = {}

    def _named(self, value: Any) -> ast.Name:
        self.namespace[name := f"<{len(self.namespace)}>"] = value
        return ast.Name(name, ast.Load())

    def _constant(self, value: Any) -> ast.Name:
        return self._named(_callee(value) if callable(value) else _typed(value))

    def _apply(self, function: Any, *arguments: ast.expr) -> ast.Call:
        return ast.Call(self._named(function), list(arguments), [])

    def _store(self, target: ast.expr, key: ast.expr) -> ast.expr:
        return ast.Subscript(self._named(_call), ast.Tuple([target, key], ast.Load()), ast.Store())

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        for argument in node.args.args:
            argument.annotation = None
        node.decorator_list, node.returns = [], None
        return self.generic_visit(node)

    def visit_For(self, node: ast.For | ast.While) -> ast.AST:
        self.generic_visit(node)
        check = ast.Expr(self._apply(_check, ast.Constant(0)))
        node.body.insert(0, ast.If(self._apply(_is_time_to_check), [check], []))
        return node

    visit_While = visit_For

    def visit_Constant(self, node: ast.Constant) -> ast.AST:
        return self._constant(node.value)

    def visit_Name(self, node: ast.Name) -> ast.AST:
        return node if node.id in self._locals else self._constant(self._visible[node.id])

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        owner, name = self.visit(node.value), ast.Constant(node.attr)
        if isinstance(module := self.namespace.get(getattr(owner, "id", "")), ModuleType):
            return self._constant(getattr(module, node.attr))
        is_store = isinstance(node.ctx, ast.Store)
        return self._store(owner, name) if is_store else self._apply(_attribute, owner, name)

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        self.generic_visit(node)
        match node.slice:
            case ast.Call(ast.Name(cast), [index]) if self.namespace.get(cast) is np.uint64:
                node.slice = index  # the cast only spares compiled code a test, and here it is slow
        return self._store(node.value, node.slice) if isinstance(node.ctx, ast.Store) else node

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        return self._apply(_BINARY[type(node.op).__name__], self.visit(node.left), self.visit(node.right))

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.AST:
        read = ast.parse(ast.unparse(node.target), mode="eval").body
        return ast.Assign([self.visit(node.target)], self.visit(ast.BinOp(read, node.op, node.value)))


_BINARY = {name: _binary(operation) for name, operation in _OPERATORS.items()}


def _translate(function: Any) -> Callable[..., Any]:
    rewriter = _Rewriter(function)
    tree = ast.fix_missing_locations(rewriter.visit(ast.parse(textwrap.dedent(inspect.getsource(function)))))
    exec(compile(tree, f"<interpreted {function.__name__}>", "exec"), rewriter.namespace)
    return rewriter.namespace[function.__name__]


def _size(function: Any, seen: set[Compiled]) -> int:
    """Count the bytecode of a compiled function and of those that it names, unless they were seen."""
    if not isinstance(function, Compiled) or function in seen:
        return 0
    seen.add(function)
    code, names = function.py_func.__code__, function.py_func.__globals__
    return len(code.co_code) + sum(_size(names.get(name), seen) for name in code.co_names)


def _plain(value: Any) -> Any:
    """Convert a result as numba does."""
    if isinstance(value, tuple | list):
        return type(value)(map(_plain, value))
    return value.item() if isinstance(value, np.number | np.bool) else value


class Interpreted:
    """A compiled function's stand-in, whose calls share an allowance of CPU time.

    That is nearly half of what compiling would take for the largest function. It is far less for a small one,
    whose work is mostly either trivial or vast.
    """

    def __init__(self, function: Compiled) -> None:
        self._function = function
        self.seconds_left = _LEAST_SECONDS + (_size(function, set()) / _BYTES_FOR_A_SECOND) ** 2

    def __call__(self, *arguments: Any) -> Any:
        """Return what the compiled function would, or else raise GaveUpError."""
        with _call.turn:
            return self._run(arguments)

    def _run(self, arguments: tuple[Any, ...]) -> Any:
        _call.journal, _call.saved = [], set()
        try:
            function = _callee(self._function)
            _call.deadline = time.thread_time() + self.seconds_left - _SECONDS_PER_CALL
            _check(0)
            with np.errstate(all="ignore"), collector_paused():
                result = function(*map(_typed, arguments))
        except Exception as error:  # compiled code has the last word on anything that Python refuses
            for target, key, old in reversed(_call.journal):
                target[key] = old
            self.seconds_left = 0.0
            raise GaveUpError from error
        finally:
            _call.journal = []
        self.seconds_left = _call.deadline - time.thread_time()
        return _plain(result)
