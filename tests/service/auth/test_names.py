import pytest

from softassay.auth import names
from softassay.common.errors import UserError

CURLY = "O\N{RIGHT SINGLE QUOTATION MARK}Brien"


@pytest.mark.parametrize("name", [CURLY, "राम", "สมศักดิ์", "Nguyễn Văn", "ジョン・スミス", "a.b@plant-2", "_shift"])
def test_a_name_may_be_in_any_script(name):
    assert names.user_name(name) == name


def test_spellings_that_look_alike_are_one_name():
    assert names.user_name(" Jose\u0301\u00a0 Luis ") == "Jos\u00e9 Luis"
    assert names.key_of("JOSE\u0301") == names.key_of("jos\u00e9")
    assert names.key_of(CURLY) == names.key_of("o'brien")


@pytest.mark.parametrize("check", [names.user_name, names.token_name])
@pytest.mark.parametrize("character", "\0\t\n\x7f\x85\xad\u034f\u200b\u200d\u2028\u202e\u3164\ufe0f\ufeff\udc80")
def test_an_invisible_character_is_named_in_the_refusal(check, character):
    with pytest.raises(UserError, match=rf"U\+{ord(character):04X}"):
        check(f"ann{character}")


@pytest.mark.parametrize("name", ["", " \u3000", "lims (token)", "lims \uff08token\uff09", "\u0301a", "=1", "a" * 101])
def test_what_cannot_name_a_user(name):
    with pytest.raises(UserError):
        names.user_name(name)
