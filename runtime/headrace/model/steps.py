"""The steps of a YAML topology."""

from typing import TYPE_CHECKING, Any, Self

from pydantic import Field, create_model, model_validator
from pydantic.alias_generators import to_snake

from headrace._verbs.catalog import CATALOG
from headrace.model.base import Model, Name


class BaseStep(Model):
    """A step without its verbs' fields, which come from their modules."""

    name: Name | None = None
    """A name by which later steps can read this one."""
    from_: Name | None = Field(None, alias="from")
    """The name of the step to read. The default is the step before this one."""

    @model_validator(mode="after")
    def _one_verb(self) -> Self:
        verbs = [_ALIASES[field] for field in self._verb_fields()]
        if len(verbs) > 1:
            raise ValueError(f"a step has one verb, and this has {' and '.join(verbs)}: start each with '- '")
        if not verbs:
            raise ValueError("a step needs a verb with a value; for a verb with no options, write {}")
        return self

    def _verb_fields(self) -> list[str]:
        return [field for field in _ALIASES if field in self.model_fields_set]

    @property
    def verb(self) -> str:
        """The verb as the manifest spells it."""
        return _ALIASES[self._verb_fields()[0]]

    @property
    def argument(self) -> Any:
        """What the manifest gives the verb."""
        return getattr(self, self._verb_fields()[0])


VERBS = tuple(CATALOG)
_ALIASES = {to_snake(verb): verb for verb in VERBS}
_FIELDS: dict[str, Any] = {
    field: (CATALOG[verb].argument | None, Field(None, description=CATALOG[verb].description))
    for field, verb in _ALIASES.items()
}

if TYPE_CHECKING:
    Step = BaseStep
else:
    Step = create_model(
        "Step",
        __base__=BaseStep,
        __module__=__name__,
        __doc__="One verb, with an optional name and from. An expression is Python over key, value, "
        "timestamp and headers.",
        **_FIELDS,
    )
