import pytest

from posthouse.actors.activity.texts import clip

BODY = "AbcdEfghIjklMnopQrstUvwxYzAbcdEfghIj"


@pytest.mark.parametrize("prefix", ["ghp_", "github_pat_", "hf_", "sk-ant-", "xoxb-", "-----BEGIN PRIVATE KEY-----\n"])
def test_other_makers_keys_are_hidden_even_where_a_summary_is_cut(prefix):
    for text in (f"export KEY={prefix}{BODY}", f"{'x' * (270 - len(prefix))} {prefix}{BODY} and more"):
        assert BODY[:5] not in clip(text)


def test_words_that_only_look_like_keys_stay():
    text = "task-0123456789012345678901234567890123 in ASIA needs hf_hub_download_with_a_rather_long_name"
    assert clip(f"{text} AKIA{'A1' * 8}") == f"{text} [hidden]"
