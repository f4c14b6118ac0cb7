"""How large a spec may be. Measuring stops at the first limit, so it is quick whatever the spec."""

from typing import Any

from headrace._errors import Fault, InvalidSpecError

MAX_DEPTH = 50
MAX_SPEC_VALUES = 20_000
MAX_SPEC_CHARACTERS = 500_000
MAX_TOPOLOGY_CHARACTERS = 100_000


def check_size(spec: Any) -> None:
    _check(spec, ("spec",), MAX_SPEC_CHARACTERS, "")
    if isinstance(spec, dict):
        _check(
            spec.get("topology"), ("spec", "topology"), MAX_TOPOLOGY_CHARACTERS, ": move logic to spec.code"
        )


def _check(data: Any, path: tuple[str, ...], most_characters: int, advice: str) -> None:
    def refusal(limit: str) -> InvalidSpecError:
        return InvalidSpecError(Fault(f"{'.'.join(path)} may {limit}", path))

    level, values, characters = [data], 0, 0
    for _ in range(MAX_DEPTH):
        mappings = [each for each in level if isinstance(each, dict)]
        lists = [each for each in level if isinstance(each, list)]
        values += sum(map(len, mappings)) + sum(map(len, lists))
        if values > MAX_SPEC_VALUES:
            raise refusal(f"hold at most {MAX_SPEC_VALUES:,} values")
        names = [name for mapping in mappings for name in mapping]
        characters += sum(len(text) for text in (*level, *names) if isinstance(text, str))
        if characters > most_characters:
            raise refusal(f"hold at most {most_characters:,} characters of text{advice}")
        level = [item for items in (*lists, *(mapping.values() for mapping in mappings)) for item in items]
    if level:
        raise refusal(f"be nested at most {MAX_DEPTH} levels deep")
