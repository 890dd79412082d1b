"""The ways in which a reducer reads its values as integers. A value that is only repeated is converted once."""

import ast
from typing import Any

from appengine_shim.python2.compiler import nodes
from appengine_shim.python2.compiler.expressions import ExpressionRewriter


class TotalRewriter(ExpressionRewriter):
    def visit_ListComp(self, node: ast.ListComp) -> ast.AST:
        values = None if node in self._unrolled else self._converted_by(node)
        return _unless_repeated(values, super().visit_ListComp(node))

    def visit_Call(self, node: ast.Call) -> ast.expr:
        if self.is_surely_builtin(node.func, "map") and len(node.args) == 2 and not node.keywords:
            values = self._variable(node.args[1]) if self.is_surely_builtin(node.args[0], "int", "long") else None
            return _unless_repeated(values, super().visit_Call(node))
        if self.is_surely_builtin(node.func, "sum") and len(node.args) == 1 and not node.keywords:
            items = node.args[0]
            values = self._converted_by(items) if isinstance(items, ast.GeneratorExp) else self._variable(items)
            node.args = [_unless_repeated(values, self.visit(items))]
            node.func = self.visit(node.func)
            return node
        return super().visit_Call(node)

    def _converted_by(self, node: ast.ListComp | ast.GeneratorExp) -> ast.expr | None:
        """The `values` of `int(value) for value in values`."""
        match node.elt, node.generators:
            case (
                ast.Call(ast.Name(kind) as function, [ast.Name(item)], []),
                [ast.comprehension(ast.Name(target), values, [])],
            ) if item == target != kind and self.is_surely_builtin(function, "int", "long"):
                return self._variable(values)
        return None

    def _variable(self, node: ast.expr) -> ast.expr | None:
        """A second reading of a variable. After an unqualified `exec`, even `int` may be one."""
        is_certain = not any(scope.is_dynamic for scope in self.scopes)
        return self.visit(nodes.load(node.id)) if is_certain and isinstance(node, ast.Name) else None


def _unless_repeated(values: ast.expr | None, general: Any) -> ast.expr:
    return ast.BoolOp(ast.Or(), [nodes.helper("repeated_int", values), general]) if values else general
