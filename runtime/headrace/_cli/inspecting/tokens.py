"""Where the commands find the token of `spec.queries`."""

import os

from headrace._cli.kubectl import ClusterApp
from headrace._errors import HeadraceError

TOKEN_VARIABLE = "HEADRACE_QUERY_TOKEN"


def find_token(app: ClusterApp | None) -> str:
    """In the environment, or else in the app's Secret. Without one, the error says why and what to do."""
    token = os.environ.get(TOKEN_VARIABLE)
    if app:
        if "queries" not in app.spec:
            raise HeadraceError(f"queries are off for {app.namespace}/{app.name}: set spec.queries")
        reference = app.spec["queries"]["token"]
        if not token and "secret" in reference:
            token = app.secret(reference["secret"], reference.get("key", "token"))
    if not token:
        raise HeadraceError(f"set {TOKEN_VARIABLE} to the token that spec.queries.token names")
    return token


def token_if_any(app: ClusterApp | None) -> str | None:
    try:
        return find_token(app)
    except HeadraceError:
        return None
