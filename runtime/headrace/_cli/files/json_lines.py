"""One line of JSON, with advice for what people give in its place."""

import json
from typing import Any

from headrace._serdes.values.digits import read_float

ONE_A_LINE = "write one value a line, as `jq -c '.[]'` does from an array"


def read_json(text: str) -> Any:
    try:
        return json.loads(text, parse_float=read_float, parse_constant=_refuse_constant)
    except RecursionError:
        raise ValueError("the JSON is nested too deeply") from None
    except json.JSONDecodeError as error:
        if text.lstrip().startswith(("```", "//", "#")):
            raise ValueError("JSON lines can have no comment or code fence: remove this line") from None
        raise ValueError(f"not JSON ({error.msg} at column {error.colno}); {ONE_A_LINE}") from None


def _refuse_constant(name: str) -> None:
    raise ValueError(f"JSON has no {name}: write null")
