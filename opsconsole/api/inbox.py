"""Where sources post their messages. A signature takes the place of a token."""

from django.http import HttpRequest
from ninja import Field, Router, Schema

from opsconsole.inbox import intake

from . import schemas

router = Router(tags=["inbox"])


class Posted(Schema):
    type: str = Field(description="step.applied, step.not_applied, or a type that a pack handles.")


class Stored(Schema):
    repeat: bool = Field(description="Whether this source had sent this id before.")


@router.post(
    "/inbox/{source}",
    auth=None,
    response=Stored,
    openapi_extra={
        "parameters": [
            {"name": name, "in": "header", "required": True, "schema": {"type": "string"}} for name in intake.HEADERS
        ],
        "requestBody": {"required": True, "content": {"application/json": {"schema": Posted.json_schema()}}},
        "responses": schemas.problems(
            {
                400: "The body is not JSON.",
                401: "The source is unknown, the signature is wrong, or the timestamp is over five minutes off.",
                404: "This is not a source's name.",
                413: "The body is over 64 KiB.",
                422: "The body is not an object with a type.",
                503: "The database is unavailable, or the source's secret is not set.",
            }
        ),
    },
)
def post_message(request: HttpRequest, source: str) -> Stored:
    """A Standard Webhook. It is stored once for each source and id before the answer, and handled afterwards."""
    return Stored(repeat=not intake.receive(source, request.headers, request.read(intake.LARGEST_BODY + 1)))
