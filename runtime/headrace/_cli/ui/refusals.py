"""Why the console does not answer a request."""


class Refused(Exception):
    def __init__(self, status: int, reason: str, message: str) -> None:
        super().__init__(message)
        self.status, self.reason, self.message = status, reason, message


def no_such_app(app: str) -> Refused:
    return Refused(404, "NoSuchApp", f"There is no app {app}. It may have been deleted.")
