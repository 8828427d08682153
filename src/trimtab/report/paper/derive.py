"""Columns that the config works out from others. Its formulas are read as arithmetic, and never run as code."""

import ast
import operator
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from trimtab.errors import InputError
from trimtab.support.names import nearest

_ARITHMETIC: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
}
_OF_A_VALUE = {"abs": np.abs, "sqrt": np.sqrt, "log": np.log, "log2": np.log2, "log10": np.log10}
_OF_A_RESULT = ("mean", "median", "min", "max", "sum")


def with_derived(rows: pd.DataFrame, formulas: Mapping[str, str]) -> pd.DataFrame:
    for name, formula in formulas.items():
        try:
            if name in rows:
                raise InputError("the data has a column of this name already")
            with np.errstate(all="ignore"):
                rows = rows.assign(**{name: _value(_parsed(formula), rows)})
        except InputError as error:
            raise InputError(f"derive.{name}: {error}") from None
    return rows


def sources_of(columns: Iterable[str], formulas: Mapping[str, str]) -> list[str]:
    """Return the columns, with each derived one replaced by those that it comes from. It has their marks."""
    found = dict.fromkeys(columns)
    for name, formula in reversed(list(formulas.items())):
        if name in found:
            del found[name]
            found |= dict.fromkeys(node.id for node in ast.walk(_parsed(formula)) if isinstance(node, ast.Name))
    return [name for name in found if name not in (*_OF_A_VALUE, *_OF_A_RESULT)]


def _parsed(formula: str) -> ast.expr:
    try:
        return ast.parse(formula.strip(), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise InputError(f"{formula!r} is no formula; write one such as bytes / elapsed_s") from None


def _value(node: ast.expr, rows: pd.DataFrame) -> pd.Series:
    match node:
        case ast.Constant(value=int() | float() as number):
            return pd.Series(float(number), rows.index)
        case ast.Name(id=name):
            return _numbers(name, rows)
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            return -_value(operand, rows)
        case ast.Compare(ast.Name(id=name), [ast.Eq() | ast.NotEq() as test], [ast.Constant(value=str() as text)]):
            return _ARITHMETIC[type(test)](_column(name, rows).astype("str"), text)
        case ast.BinOp(left, action, right) | ast.Compare(left, [action], [right]) if type(action) in _ARITHMETIC:
            return _ARITHMETIC[type(action)](_value(left, rows).astype(float), _value(right, rows).astype(float))
        case ast.Call(ast.Name(id=name), [argument], []) if name in _OF_A_VALUE:
            return _OF_A_VALUE[name](_value(argument, rows).astype(float))
        case ast.Call(ast.Name(id=name), [argument], []) if name in _OF_A_RESULT:
            return _value(argument, rows).groupby(rows["result"]).transform(name)
    functions = ", ".join([*_OF_A_VALUE, *_OF_A_RESULT])
    raise InputError(
        f"{ast.unparse(node)!r} is not allowed; use columns, numbers, + - * / **, comparisons, {functions}"
    )


def _column(name: str, rows: pd.DataFrame) -> pd.Series:
    if name not in rows:
        raise InputError(f"the data has no column {name!r}; {nearest(name, rows.columns)}")
    return rows[name]


def _numbers(name: str, rows: pd.DataFrame) -> pd.Series:
    try:
        return _column(name, rows).astype(object).replace({"": np.nan, pd.NA: np.nan}).astype(float)
    except ValueError:
        raise InputError(f"{name} has text, and a formula needs numbers") from None
