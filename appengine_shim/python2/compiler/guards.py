"""Inline tests of a value, which spare the usual case the call of a helper."""

import ast
from collections.abc import Callable
from typing import Any

from appengine_shim.python2.compiler import nodes
from appengine_shim.python2.compiler.comprehensions import ComprehensionRewriter

Build = Callable[[ast.expr], ast.expr]

_COMPREHENSIONS = ast.ListComp, *nodes.GENERATORS


class GuardRewriter(ComprehensionRewriter):
    def __init__(self, futures: frozenset[str], is_module: bool) -> None:
        super().__init__(futures, is_module)
        self._iterables: set[ast.AST] = set()
        self._is_in_iterable = False  # Python 3 allows no `:=` in what a comprehension loops over.

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, _COMPREHENSIONS):
            self._iterables.update(clause.iter for clause in node.generators)
        if self._is_in_iterable or node not in self._iterables:
            return super().visit(node)
        self._is_in_iterable = True
        result = super().visit(node)
        self._is_in_iterable = False
        return result

    def guarded(self, value: ast.expr, test: Build, native: Build, general: Build, also: Build | None = None) -> Any:
        """`native(value) if test(value) and also(value) else general(value)`, evaluating `value` once.

        Only strings and numbers may pass `test`, since a temporary variable may go on holding what passed.
        """
        first = again = last = value
        if not isinstance(value, ast.Name):
            if not (_is_part(value) and self.scope.takes_temporaries) or self._is_in_iterable:
                return general(value)
            again = nodes.load(self.temporary())
            target = nodes.in_context(again, ast.Store())
            first = ast.NamedExpr(target, value)
            # Any other object must not outlive its last reference in the source.
            released = ast.Tuple([again, ast.NamedExpr(target, ast.Constant(None))], ast.Load())
            last = ast.Subscript(released, ast.Constant(0), ast.Load())
        tests = [test(first), also(again)] if also else [test(first)]
        return nodes.shortcut(nodes.all_of(tests), native(again), general(last))


def _is_part(node: ast.expr) -> bool:
    """Whether it reads part of another object. Holding on to a new string, such as a file's text, would cost memory."""
    return isinstance(node, ast.Attribute) or (
        isinstance(node, ast.Subscript) and not isinstance(node.slice, ast.Slice)
    )
