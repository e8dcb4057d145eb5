"""Graphs that no scheduler takes, as far as the text shows them."""

import ast
import graphlib
from collections.abc import Collection, Iterator
from itertools import pairwise, product

from bridge.dolphin.reading.source import line_of
from bridge.dolphin.survey import Survey, keywords

NOT_SUBMITTED = "so the workflow is not submitted"
_UNCONDITIONAL = ast.Expr | ast.Assign | ast.BinOp | ast.List


def check_ids(survey: Survey, tasks: Collection[ast.AST]) -> None:
    """Only tasks of one `with` block are sure to share their DAG and their group."""
    source, seen = survey.source, set()
    for call in sorted(tasks, key=line_of):
        given = {}
        if isinstance(call, ast.Call):
            given = keywords(call)
        block = next((one for one in source.ancestors(call) if not isinstance(one, _UNCONDITIONAL)), None)
        name = None
        if "task_id" in given:
            name = survey.values.constant(given["task_id"])
        if isinstance(name, str) and isinstance(block, ast.With) and not given.keys() & {"dag", "task_group"}:
            if (block, name) in seen:
                survey.plan.refuse(call, f"two tasks are named {name}, {NOT_SUBMITTED}")
            seen.add((block, name))


def check_cycles(survey: Survey, tasks: Collection[ast.AST]) -> None:
    source = survey.source

    def ends(node: ast.AST, depth: int = 20) -> list[object]:
        """What a side of an edge stands for. Each call makes a task of its own."""
        match node:
            case ast.BinOp(_, ast.RShift() | ast.LShift(), right):
                return ends(right, depth)
            case ast.List(items) | ast.Tuple(items):
                return [end for item in items for end in ends(item, depth)]
            case ast.Subscript(whole, ast.Constant(key)):
                return [(end, key) for end in ends(whole, depth)[:1]]
            case ast.Name() if depth and len(bindings := source.reaching(node)) == 1:
                made = source.parent[bindings[0]]
                if isinstance(made, ast.Assign) and not source.mutations(source.key(node)):
                    return ends(made.value, depth - 1)
                return [bindings[0]]
        return [node]

    def edges(node: ast.AST) -> Iterator[tuple[object, object]]:
        sides: list[ast.expr] = []
        match node:
            case ast.BinOp(a, ast.RShift(), b) | ast.Call(ast.Attribute(a, "set_downstream"), [b, *_]):
                sides = [a, b]
            case ast.BinOp(b, ast.LShift(), a) | ast.Call(ast.Attribute(b, "set_upstream"), [a, *_]):
                sides = [a, b]
            case ast.Call(_, args, keywords) if node in tasks:
                given = [*args, *(one.value for one in keywords)]
                yield from ((end, node) for one in given for end in ends(one) if end in tasks)
            case ast.Call(function, args) if node in chains:
                sides = args
                if source.qualified(function).endswith(".chain"):  # It links two lists item by item.
                    for before, after in pairwise(map(ends, args)):
                        both = len(before) == len(after)
                        yield from zip(before, after, strict=True) if both else product(before, after)
                    return
        for before, after in pairwise(map(ends, sides)):
            yield from product(before, after)

    chains = {use.call for use in survey.of("chain", "chain_linear", "cross_downstream")}
    # Of two branches only one is taken, so each is looked at with the rest alone.
    drawn = {(edge, node) for node in source.nodes for edge in edges(node)}
    branch = {node: _branch(survey, node) for _, node in drawn}
    for taken in set(branch.values()):
        where = {edge: node for edge, node in drawn if branch[node] in (None, taken)}
        graph = graphlib.TopologicalSorter[object]()
        for before, after in where:
            graph.add(after, before)
        try:
            graph.prepare()
        except graphlib.CycleError as error:
            last = max((where[edge] for edge in pairwise(error.args[1])), key=line_of)
            survey.plan.refuse(last, f"these edges form a cycle, {NOT_SUBMITTED}")


def _branch(survey: Survey, node: ast.AST) -> tuple[ast.AST, bool] | None:
    for child in (node, *survey.source.ancestors(node)):
        if isinstance(block := survey.source.parent.get(child), ast.If):
            return block, child in block.body
    return None
