"""Files in the encodings that editors save."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kaos_env._base import decode_text


@pytest.mark.parametrize("name", ["v1→v2", "実験", "försök", "Ã©", "🧸", "½"])
def test_valid_utf8_is_read_as_utf8(name):
    text = f"game: spin_race\nseed: 1\nstart_from: {name}\n"
    assert decode_text(text.encode()) == text


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0\ufeff")))
def test_any_utf8_text_is_read_unchanged(text):
    assert decode_text(text.encode()) == text


@pytest.mark.parametrize("text", ["", "a: 1", "# för “en” runda: 5 €\r\n"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_other_encodings_give_the_same_text(text, encoding):
    assert decode_text((text or "\n").encode(encoding)) == (text or "\n")
    assert decode_text(text.encode()) == text


@pytest.mark.parametrize(
    "data",
    [
        "game: kaos".encode("utf-16-le"),
        "game: kaos".encode("utf-16")[:-1],
        "# 実験、その一。\ngame: kaos".encode("shift_jis"),
        b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR",
    ],
)
def test_what_cannot_be_told_is_refused(data):
    with pytest.raises(UnicodeError, match="save it as UTF-8"):
        decode_text(data)
