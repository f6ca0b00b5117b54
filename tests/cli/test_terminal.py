import json
import random
import unicodedata

from posthouse.cli.terminal import inert, print_json, print_table


def test_no_control_character_reaches_the_terminal_and_json_keeps_them_all(capsys):
    chance = random.Random(2)
    for _ in range(200):
        text = "".join(chr(chance.choice([chance.randrange(0xA0), 0x202E, 0x65E5])) for _ in range(30))
        print_json({"text": text})
        printed = capsys.readouterr().out
        assert json.loads(printed) == {"text": text}
        assert not [
            c for c in inert(text) + printed if c == "\u202e" or (unicodedata.category(c) == "Cc" and c not in "\n\t")
        ]


def test_wide_characters_keep_columns_in_line(capsys):
    print_table(["NAME", "NOTE"], [["日本語", "a\nb"], ["x", ""]])
    assert capsys.readouterr().out == "NAME    NOTE\n日本語  a b\nx\n"
