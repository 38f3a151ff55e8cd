"""Source code for a function with its arguments bound, and for all that it uses."""

import ast
import base64
import builtins
import inspect
import math
import sys
import textwrap
import zlib
from functools import partial
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from sparse_lspi.arrays import Array
from sparse_lspi.processes.user_code import operands

_WRITTEN_OUT = 200  # Larger arrays are packed.
_WIDTH = 100


def unpack(text: str, dtype: str, shape: tuple[int, ...]) -> Array:
    """An array that was too large to write out."""
    return np.frombuffer(zlib.decompress(base64.b64decode(text)), dtype).reshape(shape).copy()


class Module:
    """A Python file in the making. Text only ever enters it as a string literal."""

    def __init__(self, *reserved: str) -> None:
        self._imports = {"import numpy as np"}
        self._definitions: list[str] = []
        self._names: dict[tuple[str, int], str] = {}
        self._taken = {"np", *reserved}

    def source(self) -> str:
        """The imports and definitions that the expressions so far need."""
        return "\n\n\n".join(["\n".join(sorted(self._imports)), *self._definitions])

    def expression(self, value: Any) -> str:
        """Code that makes this value: plain data, an array, a function or a `partial` of these."""
        if isinstance(value, partial):
            given = [self.expression(part) for part in (value.func, *value.args)]
            given += [f"{key}={self.expression(part)}" for key, part in value.keywords.items()]
            return _listed(f"{self._name('partial', partial)}(", given, ")")
        if isinstance(value, FunctionType):
            return self._name(value.__name__, value)
        if isinstance(value, np.ndarray):
            return self._array(value)
        if isinstance(value, np.generic):
            return self.expression(value.item())
        if isinstance(value, np.dtype):
            return f"np.dtype({value.str!r})"
        if isinstance(value, dict):
            pairs = [f"{self.expression(k)}: {self.expression(v)}" for k, v in value.items()]
            return _listed("{", pairs, "}")
        if isinstance(value, list):
            return _listed("[", list(map(self.expression, value)), "]")
        if isinstance(value, tuple):
            return _listed("(", list(map(self.expression, value)), ",)" if value else ")")
        if isinstance(value, slice):
            return f"slice{self.expression((value.start, value.stop, value.step))}"
        if isinstance(value, type):
            return self._name(value.__name__, value)
        if type(value) is float and not math.isfinite(value):
            return f"float('{value}')"
        if type(value) in (type(None), bool, int, float, str, bytes):
            return ascii(value)
        raise ValueError(f"a {type(value).__name__} cannot be written with numpy alone")

    def _array(self, array: Array) -> str:
        if array.size > _WRITTEN_OUT and array.dtype.kind in "fiub":
            text = base64.b64encode(zlib.compress(array.tobytes())).decode()
            lines = [repr(text[at : at + _WIDTH]) for at in range(0, len(text), _WIDTH)]
            given = ["\n".join(lines), repr(array.dtype.str), repr(array.shape)]
            return _listed(f"{self.expression(unpack)}(", given, ")")
        given = [self.expression(array.tolist()), repr(str(array.dtype))]
        return _listed("np.array(", given, ")" if array.size else f").reshape({array.shape})")

    def _name(self, wanted: str, value: Any) -> str:
        """The name that a global goes by here. It is defined or imported when first asked for."""
        if getattr(builtins, wanted, None) is value or (wanted == "np" and value is np):
            return wanted
        if (key := (wanted, id(value))) not in self._names:
            name = wanted
            while name in self._taken:
                name += "_"
            self._names[key] = name
            self._taken.add(name)
            self._define(name, value)
        return self._names[key]

    def _define(self, name: str, value: Any) -> None:
        module = isinstance(value, ModuleType)
        home = value.__name__ if module else getattr(value, "__module__", "")
        foreign = home.partition(".")[0] in {"numpy", *sys.stdlib_module_names}
        if foreign and (module or callable(value)) and not isinstance(value, partial):
            start = "import" if module else f"from {home} import"
            self._imports.add(
                f"{start} {value.__name__}" + f" as {name}" * (name != value.__name__)
            )
        elif isinstance(value, FunctionType) and not value.__closure__:
            self._definitions.append(self._function(name, value))
        elif module or isinstance(value, type | FunctionType):
            raise ValueError(f"{value.__name__} cannot be written with numpy alone")
        else:
            self._definitions.append(f"{name} = {self.expression(value)}")

    def _function(self, name: str, function: FunctionType) -> str:
        tree = ast.parse(textwrap.dedent(inspect.getsource(function))).body[0]
        assert isinstance(tree, ast.FunctionDef)
        defaults = [*tree.args.defaults, *filter(None, tree.args.kw_defaults)]
        used = [n.id for part in defaults for n in ast.walk(part) if isinstance(n, ast.Name)]
        known = function.__globals__
        used = [one for one in (*used, *operands(function.__code__, "LOAD_GLOBAL")) if one in known]
        names = {one: self._name(one, known[one]) for one in used}
        tree.name, tree.returns = name, None
        return ast.unparse(_Plain(names).visit(tree))


class _Plain(ast.NodeTransformer):
    """Drops the annotations, which name our types, and renames globals."""

    def __init__(self, names: dict[str, str]) -> None:
        self._names = names

    def visit_Name(self, node: ast.Name) -> ast.AST:
        return ast.Name(self._names.get(node.id, node.id), node.ctx)

    def visit_arg(self, node: ast.arg) -> ast.AST:
        return ast.arg(node.arg)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST | None:
        return node.value and ast.Assign([node.target], self.visit(node.value), lineno=node.lineno)


def _listed(opening: str, items: list[str], closing: str) -> str:
    """On one line if that is short, or else one item a line."""
    line = opening + ", ".join(items) + closing
    if len(line) <= _WIDTH and "\n" not in line:
        return line
    return "\n".join([opening, textwrap.indent(",\n".join(items), "    ") + closing])
