import pytest

from opsconsole.text.folding import ALIKE, bare, folded, lowered, unaccented


def test_each_strength_of_folding_gives_what_stored_keys_were_made_from():
    text = " IŞIK\u200b  İş-Günü ẞ ΟΔΟΣ"
    assert lowered(text) == " işik\u200b  iş-günü ß οδοσ"
    assert folded(text) == "işik iş-günü ss οδοσ"
    assert unaccented(text) == " isik\u200b  is-gunu ss οδοσ"
    assert bare(text) == "isikisgunussοδοσ"


@pytest.mark.parametrize("letters", ALIKE)
def test_search_finds_alike_what_folding_makes_equal(letters):
    assert set(unaccented(letters)) == {letters[0]}
