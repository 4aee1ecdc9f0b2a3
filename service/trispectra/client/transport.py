"""Sending one request: retrying it where that is safe, and turning a refusal into an error."""

import random
import time
from typing import Any

import httpx
from pydantic import ValidationError

from trispectra.schemas import Problem
from trispectra_models.errors import TrispectraError

_LONGEST_WAIT = 10


class ServiceError(TrispectraError):
    """The service refused. `code` and `status` are its problem document's."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem.detail)
        self.code, self.status, self.field = problem.code, problem.status, problem.field


class UnreachableError(TrispectraError):
    code = "unreachable"


def send(
    http: httpx.Client, retries: int, method: str, path: str, *, repeatable: bool, **options: Any
) -> httpx.Response:
    """A request that is not `repeatable` is sent again only if it certainly did nothing."""
    request = http.build_request(method, path, **options)
    request.read()  # Or each field of a form would go in several packets of its own.
    may_have_landed = False
    for attempt in range(retries + 1):
        error: TrispectraError
        wait = 0.1 * 2**attempt
        try:
            reply = http.send(request)
        except httpx.TransportError as failure:
            place = http.base_url.netloc.decode()
            error = UnreachableError(f"cannot reach Trispectra at {place}: {failure}")
            harmless = isinstance(failure, httpx.ConnectError | httpx.ConnectTimeout)
        else:
            erased_before = may_have_landed and method == "DELETE" and reply.status_code == 404
            if reply.is_success or erased_before:
                return reply
            error = ServiceError(_problem(reply))
            if reply.status_code not in (502, 503, 504):
                raise error
            harmless, asked = error.code == "overloaded", reply.headers.get("retry-after", "")
            wait = max(wait, int(asked)) if asked.isdecimal() else wait
        if attempt == retries or not (harmless or repeatable):
            break
        may_have_landed |= not harmless
        time.sleep(min(wait, _LONGEST_WAIT) * random.uniform(1, 1.25))
    raise error


def _problem(reply: httpx.Response) -> Problem:
    try:
        return Problem.model_validate_json(reply.content)
    except ValidationError:
        status, title = reply.status_code, reply.reason_phrase
        detail = f"{reply.url.netloc.decode()} answered {status} {title}; is it Trispectra?"
        return Problem(title=title, status=status, code="unexpected_reply", detail=detail)
