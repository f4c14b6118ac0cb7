"""Says what usually lies behind the YAML parser's complaints."""

import re

import yaml
from yaml.reader import ReaderError

_MISREAD_EXPRESSION = r"""^[ -]*\w+: +(["'].*["'].*[^"'\s]|[*&!%@`]|[^"'{\s].*: |[{\[].*[(\[])"""
# By the look of the line at fault, the first that matches.
_HINTS = {
    r"^ *\t": "indent with spaces, not tabs",
    r"^```": "remove the code fence",
    "[\u00a0\u202f\u3000]": "replace the no-break spaces, which come with text from a web page",
    r"\{\{": "if this is a template, render it first; if an expression, put it in quotes",
    _MISREAD_EXPRESSION: "put the expression in quotes",
}


def describe_syntax_error(error: yaml.YAMLError, content: bytes) -> tuple[str, int]:
    """The problem, and its line."""
    if isinstance(error, ReaderError):
        line = len(content[: error.position + 1].splitlines())
        if "control" in error.reason and error.character:
            return f"YAML does not allow the control character U+{error.character:04X}", line
        return "this is not UTF-8 text; save the file as UTF-8", line
    assert isinstance(error, yaml.MarkedYAMLError) and error.problem_mark
    lines = content.splitlines()
    line = min(error.problem_mark.line + 1, len(lines))
    # The parser often notices a fault only on the next line.
    texts = [each.decode(errors="replace")[:300] for each in reversed(lines[max(line - 2, 0) : line])]
    problem = f"not valid YAML: {error.problem}"
    if error.context and error.context_mark and error.context_mark.line + 1 < line:
        problem += f", {error.context} that starts on line {error.context_mark.line + 1}"
    hints = (hint for text in texts for look, hint in _HINTS.items() if re.search(look, text))
    return f"{problem}; {next(hints, 'check its indentation, quotes and brackets')}", line
