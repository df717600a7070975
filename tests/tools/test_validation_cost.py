"""The calls here are deep enough to be over the limit, and not so deep as to take the machine's memory without it."""

from typing import Annotated, Literal

import pydantic
import pytest

from opsconsole.api.readers import Reader
from opsconsole.gateway.schemas.validation import Schema
from opsconsole.tools import InvalidArguments, Tool
from opsconsole.tools.validation_cost import ValidationCost

NODE = {"$ref": "#/$defs/node"}


def branches(inner):
    return [{"type": "object", "properties": {"of": inner, "op": {"const": op}}} for op in ("and", "or", "not")]


def filter_of(node, **more):
    return {
        "type": "object",
        "properties": {"filter": NODE, "limit": {"type": "integer"}},
        "$defs": {"node": node},
    } | more


def nested(depth, leaf):
    return {"op": "not", "of": nested(depth - 1, leaf)} if depth else leaf


def faults(validate, arguments):
    with pytest.raises(InvalidArguments) as refused:
        validate(arguments)
    return {each["argument"]: each["detail"] for each in refused.value.extra["errors"]}


TEXT = {"type": "string"}
NODES = {
    "anyOf": {"anyOf": [*branches(NODE), TEXT]},
    "oneOf": {"oneOf": [*branches(NODE), TEXT]},
    "allOf": {"allOf": [{"properties": {"of": NODE}}] * 3, "type": ["object", "string"]},
    "anchor": {"$anchor": "n", "anyOf": [*branches({"$ref": "#n"}), TEXT]},
    "dynamic": {"$dynamicAnchor": "n", "anyOf": [*branches({"$dynamicRef": "#n"}), TEXT]},
    "id": {"$id": "urn:node", "anyOf": [*branches({"$ref": "#"}), TEXT]},
    "others": {"anyOf": [*[{"type": "object", "additionalProperties": NODE}] * 3, TEXT]},
    "patterns": {"anyOf": [*[{"type": "object", "patternProperties": {"^o": NODE}}] * 3, TEXT]},
}


@pytest.mark.parametrize("node", NODES.values(), ids=NODES)
def test_a_deep_wrong_argument_is_named_and_a_deep_right_one_is_taken(node):
    schema = Schema(filter_of(node))
    assert "too large or too deep" in faults(schema.validate, {"filter": nested(9, 1)})["filter"]
    assert "too large or too deep" not in str(faults(schema.validate, {"filter": nested(2, 1)}))
    assert schema.validate({"filter": nested(30, "x")}) == {"filter": nested(30, "x")}


def test_the_other_arguments_are_still_explained():
    schema = Schema(filter_of(NODES["anyOf"], required=["filter", "limit"]))
    assert faults(schema.validate, {"filter": nested(9, "x"), "limit": "9"}) == {
        "limit": '"9" is not of type "integer"'
    }
    assert faults(schema.validate, {"filter": nested(9, "x")}) == {"": '"limit" is a required property'}


def test_a_large_value_counts_for_each_error_that_would_copy_it():
    cost = ValidationCost(filter_of(NODES["anyOf"]))
    assert not cost.too_high_to_explain({"filter": nested(4, "x")})
    assert cost.too_high_to_explain({"filter": nested(4, "x" * 900_000)})


def test_a_long_plain_list_is_explained():
    line = {"type": "object", "properties": {"count": {"type": "integer"}}}
    schema = Schema({"type": "object", "properties": {"lines": {"type": "array", "items": line}}})
    assert list(faults(schema.validate, {"lines": [{"count": n} for n in (*range(4900), "x")]})) == ["lines.4900.count"]


class And(pydantic.BaseModel):
    op: Literal["and"]
    of: "And | Or | Not | str"


class Or(And):
    op: Literal["or"]


class Not(And):
    op: Literal["not"]


class Search(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(populate_by_name=True)
    filter: And | Or | Not = pydantic.Field(alias="where")


class Yes(pydantic.BaseModel):
    op: Literal["yes"]
    of: "Tagged | None"


class No(Yes):
    op: Literal["not"]


type Tagged = Annotated[Yes | No, pydantic.Field(discriminator="op")]


def as_tool(model):
    return type("Coded", (Tool,), {"Arguments": model, "plan": None})()


@pytest.mark.parametrize("name", ["where", "filter"])
@pytest.mark.parametrize("tool", [as_tool(Search), Reader("search", "", Search, None)], ids=["tool", "reader"])
def test_pydantic_is_not_given_what_would_take_it_too_long(tool, name):
    assert tool.validate({name: nested(6, "x")})
    for leaf in ("x", 1):
        assert "too large or too deep" in faults(tool.validate, {name: nested(11, leaf)})[""]


def test_a_union_with_a_discriminator_may_go_as_deep_as_any_argument():
    assert as_tool(No).validate(nested(30, None)) == nested(30, None)


def test_a_flood_of_errors_is_not_made():
    tool = as_tool(pydantic.create_model("Counts", counts=list[int]))
    assert "counts.0" in faults(tool.validate, {"counts": ["x"] * 5000})
    assert "too large" in faults(tool.validate, {"counts": ["x"] * 200_000})[""]
