import pytest
import rfc8785
from hypothesis import example, given, settings, strategies as st

from opsconsole.text.canonical_json import canonical_json

numbers = st.integers(-(2**53) + 1, 2**53 - 1) | st.floats(allow_nan=False, allow_infinity=False)
values = st.recursive(
    st.none() | st.booleans() | numbers | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=5,
)


@settings(max_examples=400, derandomize=True, deadline=None)
@given(values)
@example({"\ufb33": 1, "\U0001f600": 2})
@example("".join(map(chr, range(0x2100))))
@example([1.0, -0.0, 1e21, 1e-7])
@example({"a": -1e21})
@example({"\ufb33": 1, "\U0010ffff": 2})
def test_it_is_what_the_reference_library_writes(value):
    assert canonical_json([value]) == rfc8785.dumps([value])


def test_a_long_integer_keeps_every_digit_and_the_rest_its_spelling():
    value = {"\ufb33": [1.0, -(2**53) - 1], "\U0001f600": 1234567890123456789}
    assert canonical_json(value).decode() == '{"\U0001f600":1234567890123456789,"\ufb33":[1,-9007199254740993]}'


@pytest.mark.parametrize("value", [float("nan"), {"a": float("-inf")}, "\ud800"])
def test_what_has_no_canonical_form_is_refused(value):
    with pytest.raises(ValueError):
        canonical_json([value])
