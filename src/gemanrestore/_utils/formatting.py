"""Paragraphs and tables as text, HTML, Markdown, LaTeX and CSV. Users' text is always escaped."""

import csv
import html
import io
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, is_dataclass

_MAX_LISTED_ITEMS = 8
_LATEX_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "*": "{*}"}
)

# The non-ASCII characters that pdfLaTeX supports with each package, as regular expression ranges.
_LATEX_PACKAGES = {
    r"\usepackage[T1]{fontenc}": "¡-¬®-ĥĨ-ķĹ-ľŁ-ňŊ-ťŨ-žȘ-ț\u2010-\u2016\u2018-\u201a“-„†-•…€№",
    r"\usepackage[T2A]{fontenc}": "Ѐ-џҐ-ғҖ-ҝҠ-ҥ\u04ae-ҳҶ-\u04bbӐ-ӟӢ-ө",
    r"\usepackage{textalpha}": "Ά-ώἀ-ῼ",
}
_ABSENT_FROM_T2A = "ÐÞðþĐđŊŋ\u201a"  # T2A replaces T1 if both are loaded
# Spreadsheets in some locales split a line at semicolons or tabs, whatever the file's delimiter.
_FORMULA_START = re.compile(r'(?:^|(?<=[;\t\r\n]))(?=[\s"]*[-=+@])')


@dataclass(frozen=True)
class Table:
    """Formatted cells. The first row is the header, and the first column names the rows.

    >>> print(Table([["name", "value"], ["beta", "0.9"]]).to_text())
    name  value
    beta    0.9
    """

    rows: Sequence[Sequence[str]]
    text_columns: Collection[int] = (0,)  # the indices of left-aligned columns

    def to_text(self) -> str:
        """Return the table in aligned columns."""
        return "\n".join("  ".join(row).rstrip() for row in self._pad_cells(escape_unprintable))

    def to_html(self) -> str:
        """Return a ``<table>`` element."""
        header, *rows = self.rows
        body = "".join(f"<tr>{_wrap('th', row[:1])}{_wrap('td', row[1:])}</tr>" for row in rows)
        return f"<table><thead><tr>{_wrap('th', header)}</tr></thead><tbody>{body}</tbody></table>"

    def to_markdown(self) -> str:
        """Return a GitHub-flavoured Markdown table."""
        header, *rows = self._pad_cells(lambda cell: re.sub(r"[\\`*_$|<>\[\]~&]", r"\\\g<0>", cell))
        rule = ["---" if index in self.text_columns else "---:" for index in range(len(header))]
        return "\n".join(f"| {' | '.join(row)} |" for row in [header, rule, *rows])

    def to_latex(self, column_specification: str) -> str:
        """Return a ``tabular`` environment. `format_latex_requirements` states what it needs."""
        cells = self._pad_cells(_escape_latex)
        header, *rows = (" & ".join(row).rstrip() + r" \\" for row in cells)
        lines = [r"\hline", header, r"\hline", *rows, r"\hline"]
        return "\n".join(
            [rf"\begin{{tabular}}{{{column_specification}}}", *lines, r"\end{tabular}"]
        )

    def _pad_cells(self, escape: Callable[[str], str]) -> list[tuple[str, ...]]:
        columns = []
        for index, column in enumerate(zip(*self.rows, strict=True)):
            cells = list(map(escape, column))
            justify = str.ljust if index in self.text_columns else str.rjust
            width = max(map(len, cells))
            columns.append([justify(cell, width) for cell in cells])
        return list(zip(*columns, strict=True))


type Block = str | Table


class BlockReprMixin:
    """Gives a result that defines `to_blocks` its text and notebook representations."""

    def to_blocks(self) -> list[Block]:
        """Return the paragraphs and tables that describe this result."""
        raise NotImplementedError

    def __repr__(self) -> str:
        return format_text(self.to_blocks())

    def _repr_html_(self) -> str:
        return format_html(self.to_blocks())


def format_text(blocks: Iterable[Block]) -> str:
    """Return one line for each paragraph, with a blank line around each table."""
    parts = (
        escape_unprintable(block) if isinstance(block, str) else f"\n{block.to_text()}\n"
        for block in blocks
    )
    return re.sub(r"\n{3,}", "\n\n", "\n".join(parts)).strip("\n")


def format_html(blocks: Iterable[Block]) -> str:
    """Return the paragraphs and tables as one HTML element."""
    parts = (
        _wrap("p", [block]) if isinstance(block, str) else block.to_html()
        for block in blocks
        if block
    )
    # These classes stop Jupyter from reading a dollar sign in a name as a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def format_latex_requirements(source: str) -> list[str]:
    r"""Return comment lines that state what the non-ASCII characters of LaTeX `source` require.

    >>> format_latex_requirements("median"), format_latex_requirements("λ")
    ([], ['% For pdfLaTeX, add to the preamble: \\usepackage{textalpha}'])
    """
    packages = {
        line: chars for line, chars in _LATEX_PACKAGES.items() if re.search(f"[{chars}]", source)
    }
    unsupported = set(re.findall(f"[^\0-\x7f{''.join(packages.values())}]", source))
    if any("T2A" in line for line in packages):
        unsupported |= set(source) & set(_ABSENT_FROM_T2A)
    if unsupported:
        characters = " ".join(sorted(unsupported))
        return [f"% Compile with XeLaTeX or LuaLaTeX, and a font that has: {characters}"]
    return [f"% For pdfLaTeX, add to the preamble: {line}" for line in packages]


def _escape_latex(text: str) -> str:
    return escape_unprintable(unicodedata.normalize("NFC", text)).translate(_LATEX_ESCAPES)


def format_model(model: object, digits: int = 3) -> str:
    """Return a prior or a noise model as a call, with the fields that are not at their defaults.

    Floats are rounded to `digits` significant digits, and a long tuple shows only its endpoints.
    A value that is not a dataclass is formatted as a field's value would be.

    >>> import gemanrestore as gr
    >>> format_model(gr.RandomImpulse(0.12345, over=gr.Gaussian(10)))
    'RandomImpulse(amount=0.123, over=Gaussian(sigma=10))'
    """
    if is_dataclass(model):
        values = {
            field.name: value
            for field in fields(model)
            if field.repr and (value := getattr(model, field.name)) != field.default
        }
        return type(model).__name__ + (f"({format_parameters(values, digits)})" if values else "")
    if isinstance(model, tuple):
        items = [format_model(item, digits) for item in model]
        if len(items) > _MAX_LISTED_ITEMS:
            return f"({len(items)} from {items[0]} to {items[-1]})"
        return f"({', '.join(items)})"
    if isinstance(model, float):  # every digit before the decimal point is kept: 65535, not 65500
        return f"{model:.0f}" if 10 ** (digits - 1) <= abs(model) < 1e9 else f"{model:.{digits}g}"
    return str(model)


def format_parameters(parameters: Mapping[str, object], digits: int = 3) -> str:
    """Return ``name=value`` pairs, with each value formatted by `format_model`."""
    return ", ".join(f"{name}={format_model(value, digits)}" for name, value in parameters.items())


def escape_unprintable(text: str) -> str:
    """Replace control characters other than newline, which a terminal would interpret."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)


def _wrap(tag: str, texts: Iterable[str]) -> str:
    return "".join(f"<{tag}>{html.escape(text)}</{tag}>" for text in texts)


def format_csv(rows: Iterable[Iterable[object]]) -> str:
    """Return rows as CSV. Text that a spreadsheet would evaluate is prefixed with an apostrophe.

    >>> print(format_csv([["name", "value"], ["=1+1", -2.5]]), end="")
    name,value
    '=1+1,-2.5
    """
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_escape_csv_formula, row) for row in rows)
    return text.getvalue()


def _escape_csv_formula(cell: object) -> object:
    if not isinstance(cell, str) or re.fullmatch(r"[-+][\d.]+", cell):
        return cell
    return _FORMULA_START.sub("'", cell)
