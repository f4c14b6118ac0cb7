"""The record of a pod beyond the wanted ones, which stands in while those are replaced.

It is an annotation of the StatefulSet, so it changes in the same write as the replicas, and outlives the
operator.
"""

from datetime import datetime
from typing import Annotated, Literal

import msgspec


class Surge(msgspec.Struct, frozen=True, rename="camel"):
    ordinal: Annotated[int, msgspec.Meta(ge=1)]
    """Of the added pod, and so also the number of wanted instances."""
    revision: str
    since: Annotated[datetime, msgspec.Meta(tz=True)]
    stage: Literal["wanted", "leaving", "givenUp"] = "wanted"
    new_claim: bool = False
    """Whether the pod's claim is made for it, and is not one that a scale-in left."""

    def encode(self) -> str:
        return msgspec.json.encode(self).decode()

    @classmethod
    def decode(cls, text: str) -> "Surge | None":
        try:
            return msgspec.json.decode(text, type=cls)
        except msgspec.DecodeError:
            return None
