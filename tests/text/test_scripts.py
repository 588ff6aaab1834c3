import pytest

from wordlattice.text.scripts import is_unspaced, join_words, split_unspaced


@pytest.mark.parametrize(
    ("words", "text"),
    [
        ("", ""),
        ("good morning", "good morning"),
        ("明天 上午 开会", "明天上午开会"),
        ("コーヒー を 飲む", "コーヒーを飲む"),
        ("ฉัน กิน ข้าว", "ฉันกินข้าว"),
        ("안녕 하세요", "안녕 하세요"),
        ("我 用 new york 的 wifi 。 好", "我用 new york 的 wifi。好"),
    ],
)
def test_spaces_go_only_where_the_script_has_them(words, text):
    assert join_words(words.split()) == text


def test_unspaced_characters_stand_alone_with_their_marks():
    assert [is_unspaced(character) for character in "图のกa한。"] == [True, True, True, False, False, False]
    assert split_unspaced("用iPhone打") == ["用", "iPhone", "打"]
    assert split_unspaced("ข้าว") == ["ข้", "า", "ว"]
