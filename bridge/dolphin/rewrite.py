"""Carries a plan out with LibCST, which keeps the rest of the file as it is."""

import ast
import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import libcst as cst
from libcst import matchers
from libcst.metadata import MetadataWrapper, PositionProvider

from bridge.dolphin.plan import CallEdit, Finding, Plan
from bridge.dolphin.problem import Unconvertible
from bridge.dolphin.reading.source import file_of

_Span = tuple[int, int, int, int]
_TIGHT = cst.AssignEqual(cst.SimpleWhitespace(""), cst.SimpleWhitespace(""))


def rewrite(text: str, plan: Plan, comments: Iterable[Finding]) -> str:
    wrapper = MetadataWrapper(cst.parse_module(text), unsafe_skip_copy=True)
    rewriter = _Rewriter(text, plan, comments)
    code = wrapper.visit(rewriter).code
    if missed := [*rewriter.replacements, *rewriter.attributes, *rewriter.calls, *rewriter.imports]:
        raise Unconvertible("this expression cannot be edited in place: give it a variable", min(missed)[0])
    if plan.ending:
        return f"{code.rstrip()}\n\n\n{plan.ending}"
    return code


class _Rewriter(cst.CSTTransformer):
    METADATA_DEPENDENCIES = (PositionProvider,)

    def __init__(self, text: str, plan: Plan, comments: Iterable[Finding]) -> None:
        super().__init__()
        lines = [b"", *text.encode().split(b"\n")]

        def span(node: ast.expr | ast.stmt) -> _Span:
            """Python counts columns in bytes, and LibCST in characters."""
            first, last = node.lineno, node.end_lineno or node.lineno
            return (
                first,
                len(lines[first][: node.col_offset].decode()),
                last,
                len(lines[last][: node.end_col_offset].decode()),
            )

        def placed(changes: Mapping[Any, Any]) -> dict[_Span, Any]:
            return {span(node): change for node, change in changes.items() if not file_of(node)}

        self.replacements, self.attributes = placed(plan.replacements), placed(plan.attributes)
        self.calls, self.imports = placed(plan.calls), placed(plan.imports)
        self._comments = sorted((one.line, one.message) for one in comments)
        # Blank lines and comments above imports that went away.
        self._orphans: list[cst.EmptyLine] = []
        self._inner: list[cst.EmptyLine] = []
        self._above: list[list[cst.EmptyLine]] = []

    def _span(self, node: cst.CSTNode) -> _Span:
        found = self.get_metadata(PositionProvider, node)
        return found.start.line, found.start.column, found.end.line, found.end.column

    def on_leave(self, original_node: Any, updated_node: Any) -> Any:
        node = updated_node
        if isinstance(original_node, cst.BaseExpression):
            span = self._span(original_node)
            if span in self.replacements:
                node = cst.parse_expression(self.replacements.pop(span))
            if span in self.attributes:
                node = node.with_changes(attr=cst.Name(self.attributes.pop(span)))
            if span in self.calls:
                node = _edit(node, self.calls.pop(span))
        elif isinstance(original_node, cst.Import | cst.ImportFrom):
            if (code := self.imports.pop(self._span(original_node), None)) is not None:
                return self._replace_import(original_node, code)
        elif isinstance(original_node, cst.SimpleStatementLine | cst.BaseCompoundStatement):
            return self._statement(original_node, node)
        elif isinstance(original_node, cst.IndentedBlock | cst.Module) and self._orphans:
            node = node.with_changes(footer=[*self._take_orphans(), *node.footer])
        return node

    def on_visit(self, node: cst.CSTNode) -> bool:
        if isinstance(node, cst.SimpleStatementLine | cst.BaseCompoundStatement):
            self._above.append(self._take_orphans())
        return True

    def _take_orphans(self) -> list[cst.EmptyLine]:
        orphans, self._orphans = self._orphans, []
        return orphans

    def _replace_import(self, original: cst.CSTNode, code: list[str]) -> Any:
        comments = matchers.findall(original, matchers.Comment())
        self._inner += [cst.EmptyLine(comment=cst.ensure_type(one, cst.Comment)) for one in comments]
        lines = [cst.ensure_type(cst.parse_statement(line), cst.SimpleStatementLine) for line in code]
        if lines:
            return cst.FlattenSentinel([line.body[0] for line in lines])
        return cst.RemoveFromParent()

    def _statement(self, original: Any, node: Any) -> Any:
        first = self._span(next(iter(getattr(original, "decorators", ())), original))[0]
        last = self._span(original)[2]
        mine = dict.fromkeys(text for line, text in self._comments if first <= line <= last)
        self._comments = [one for one in self._comments if not first <= one[0] <= last]
        above = [
            *self._above.pop(),
            *node.leading_lines,
            *self._inner,
            *(cst.EmptyLine(comment=cst.Comment(one)) for one in mine),
        ]
        self._inner = []
        if not isinstance(node, cst.SimpleStatementLine) or len(node.body) == len(original.body):
            return node.with_changes(leading_lines=above)
        if not node.body:
            comment = node.trailing_whitespace.comment
            self._orphans = [*above]
            if comment:
                self._orphans.append(cst.EmptyLine(comment=comment))
            return cst.RemoveFromParent()
        head, *rest = [part.with_changes(semicolon=cst.MaybeSentinel.DEFAULT) for part in node.body]
        lines = [cst.SimpleStatementLine([part]) for part in rest]
        return cst.FlattenSentinel([node.with_changes(body=[head], leading_lines=above), *lines])


def _edit(node: Any, edit: CallEdit) -> Any:
    if not isinstance(node, cst.Call):
        node = cst.Call(node)
    args = []
    for arg in node.args:
        name = arg.keyword.value if arg.keyword else None
        if name not in edit.remove:
            args.append(arg.with_changes(keyword=cst.Name(edit.rename[name])) if name in edit.rename else arg)
    if len(args) == len(node.args) and not edit.add:
        return node.with_changes(args=args)
    args += [cst.Arg(cst.parse_expression(code), cst.Name(name), _TIGHT) for name, code in edit.add.items()]
    return node.with_changes(args=_laid_out(args, node) if args else [])


def _laid_out(args: Sequence[cst.Arg], before: cst.Call) -> list[cst.Arg]:
    """Space the arguments as they were: on one line, or on one each."""
    if not before.args:
        return list(args)
    last = before.args[-1]
    gaps = [arg.comma.whitespace_after for arg in before.args[:-1] if isinstance(arg.comma, cst.Comma)]
    gap = gaps[-1] if gaps else before.whitespace_before_args
    if isinstance(last.comma, cst.Comma):
        closing = last.comma.whitespace_after
    else:
        closing = last.whitespace_after_arg
    between: cst.BaseParenthesizableWhitespace = cst.SimpleWhitespace(" ")
    if isinstance(gap, cst.ParenthesizedWhitespace):
        between = dataclasses.replace(gap, first_line=cst.TrailingWhitespace(), empty_lines=())
    laid_out = []
    for arg in args[:-1]:
        if arg.value is last.value or not isinstance(arg.comma, cst.Comma):
            after = between
            broken = isinstance(between, cst.ParenthesizedWhitespace)
            if arg.value is last.value and broken and isinstance(closing, cst.ParenthesizedWhitespace):
                # A comment stays by its argument.
                after = between.with_changes(first_line=closing.first_line, empty_lines=closing.empty_lines)
                closing = closing.with_changes(first_line=cst.TrailingWhitespace(), empty_lines=())
            arg = arg.with_changes(
                comma=cst.Comma(whitespace_after=after), whitespace_after_arg=cst.SimpleWhitespace("")
            )
        laid_out.append(arg)
    if isinstance(last.comma, cst.Comma):
        return [*laid_out, args[-1].with_changes(comma=cst.Comma(whitespace_after=closing))]
    return [*laid_out, args[-1].with_changes(comma=cst.MaybeSentinel.DEFAULT, whitespace_after_arg=closing)]
