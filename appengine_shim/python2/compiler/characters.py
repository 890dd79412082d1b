"""Loops over a string's characters. One test of the string serves every comparison of a character with a literal."""

import ast
from typing import Any

from appengine_shim.python2.compiler import nodes
from appengine_shim.python2.compiler.scopes import Scope
from appengine_shim.python2.compiler.templates import TemplateRewriter


class CharacterRewriter(TemplateRewriter):
    def __init__(self, futures: frozenset[str], is_module: bool) -> None:
        super().__init__(futures, is_module)
        self._flags: dict[ast.AST, str] = {}  # For a comparison, the variable that says its loop is over a string.

    def visit_For(self, node: ast.For) -> ast.AST:
        if self.scope.takes_temporaries and isinstance(node.iter, ast.Name) and isinstance(node.target, ast.Name):
            body, name = Scope(ast.Module(node.body, [])), node.target.id
            comparisons = [child for child in body.contents if _orders_by_literals(child, name)]
            if comparisons and name not in body.bound | self.scope.globals and not self.scope.is_dynamic:
                flag = self.temporary()
                self.hoisted.append(nodes.assign(flag, nodes.is_str(node.iter)))
                self._flags.update(dict.fromkeys(comparisons, flag))
        return self.generic_visit(node)

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        if node not in self._flags:
            return super().visit_Compare(node)
        native = _membership(node) or ast.Compare(node.left, node.ops, node.comparators)
        return ast.IfExp(nodes.load(self._flags[node]), native, super().visit_Compare(node))


def _orders_by_literals(node: Any, name: str) -> bool:
    if not isinstance(node, ast.Compare):
        return False
    variables = [operand for operand in (node.left, *node.comparators) if not nodes.is_string(operand)]
    is_ordering = all(isinstance(op, ast.Lt | ast.LtE | ast.Gt | ast.GtE) for op in node.ops)
    return is_ordering and [getattr(variable, "id", None) for variable in variables] == [name]


def _membership(node: ast.Compare) -> ast.expr | None:
    """`'a' <= character <= 'c'` as `character in {'a', 'b', 'c'}`."""
    match node.left, node.ops, node.comparators:
        case ast.Constant(str(low)), [ast.LtE(), ast.LtE()], [ast.Name() as character, ast.Constant(str(high))]:
            if len(low) == len(high) == 1 and low <= high and high.isascii():
                members = ast.Set([ast.Constant(chr(code)) for code in range(ord(low), ord(high) + 1)])
                return ast.Compare(character, [ast.In()], [members])
    return None
