"""Copies a user's functions into a reproducer, with what they need of their file."""

import ast
import inspect
from collections.abc import Callable, Iterator
from types import CodeType
from typing import Any

from tensorvet._dtypes import name_of_code
from tensorvet._errors import require
from tensorvet._registry import settings
from tensorvet._reproducers.code import Code, assignment
from tensorvet._reproducers.script import Script


def _names_in(node: ast.AST, context: type[ast.expr_context]) -> set[str]:
    names = [each for each in ast.walk(node) if isinstance(each, ast.Name)]
    return {name.id for name in names if isinstance(name.ctx, context)}


def _defined_by(statement: ast.stmt) -> set[str]:
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return {statement.name}
    aliases = [each for each in ast.walk(statement) if isinstance(each, ast.alias)]
    imported = {(each.asname or each.name).partition(".")[0] for each in aliases}
    return imported | _names_in(statement, ast.Store)


def _read_by(statement: ast.stmt) -> set[str]:
    read = _names_in(statement, ast.Load)
    if isinstance(statement, ast.FunctionDef):
        read -= {each.arg for each in ast.walk(statement.args) if isinstance(each, ast.arg)}
    return read


def _one_import_each(statements: list[ast.stmt]) -> Iterator[ast.stmt]:
    for statement in statements:
        if isinstance(statement, ast.Import):
            yield from (ast.Import([alias]) for alias in statement.names)
        else:
            yield statement


def _lambda_in(tree: ast.Module, function: Any) -> ast.Lambda | None:
    """A line may have several, which their names and constants mostly tell apart."""

    def words_of(code: CodeType) -> object:
        return code.co_names, code.co_varnames, code.co_consts

    matches = [
        node
        for node in ast.walk(tree)
        if isinstance(node, ast.Lambda) and node.lineno == function.__code__.co_firstlineno
        for code in compile(ast.Expression(node), "", "eval").co_consts
        if inspect.iscode(code) and words_of(code) == words_of(function.__code__)
    ]
    return matches[0] if len(matches) == 1 else None


def copy_source(script: Script, functions: list[Callable[..., Any]]) -> None:
    """Raises Unsupported unless they are functions of one file that need no enclosing one."""
    require(all(map(inspect.isfunction, functions)), "the function has no Python source")
    module = inspect.getmodule(functions[0])
    assert module
    tree = ast.parse(inspect.getsource(module))
    statements = [*_one_import_each(tree.body)]
    for function in dict.fromkeys(functions):
        name = function.__name__
        if not function.__closure__ and (node := _lambda_in(tree, function)):
            name = f"lambda_{len(script.functions)}"
            statements += ast.parse(f"{name} = {ast.unparse(node)}").body
        else:
            is_named = getattr(module, name, None) is function
            require(is_named, "the function is not defined at the top of its file")
        script.functions[function] = Code(name)
    wanted = {*map(str, script.functions.values())}
    for statement in statements:
        if isinstance(statement, ast.FunctionDef):
            others = [d for d in statement.decorator_list if not _is_ours(d, vars(module))]
            statement.decorator_list = others
    kept: list[ast.stmt] = []
    while kept != (needed := [each for each in statements if _defined_by(each) & wanted]):
        kept = needed
        wanted.update(*map(_read_by, kept))
    for name in wanted:
        script.names.reserve(name)
    script.lines.append(
        "# A copy of the source as it was checked. `tensorvet replay` runs today's."
    )
    for statement in kept:
        text = ast.unparse(statement)
        if text == "import tensorvet":
            script.lines.append(_stand_in(script))
        elif isinstance(statement, ast.Import | ast.ImportFrom):
            script.imports.append(text)
        else:
            script.lines += [text, ""]


def _is_ours(decorator: ast.expr, scope: dict[str, Any]) -> bool:
    called = decorator.func if isinstance(decorator, ast.Call) else decorator
    root = scope.get(ast.unparse(called).partition(".")[0])
    owner = getattr(root, "__module__", getattr(root, "__name__", ""))
    return str(owner).partition(".")[0] == "tensorvet"


def _stand_in(script: Script) -> str:
    script.imports.append("from types import SimpleNamespace")
    to = [step.attributes["to"] for step in script.request.steps if "to" in step.attributes]
    dtype = Code(f"lambda x: np.dtype({ {each: name_of_code(each) for each in to} }.get(x, x))")
    fields = {"Unsupported": Code("Exception"), "settings": dict(settings), "dtype": dtype}
    return assignment("tensorvet", Code("SimpleNamespace")(**fields))
