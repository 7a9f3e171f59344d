import pytest

import hf_ext


def test_figures_that_can_be_counted_by_hand(make_folder):
    [row] = hf_ext.stats(make_folder([("a", "b")], model_max_length=4), {"two": ["ab ab", "é abab"]}).rows
    assert (row.documents, row.bytes, row.words, row.tokens) == (2, 12, 4, 8)
    assert (row.bytes_per_token, row.tokens_per_word) == (1.5, 2)
    assert (row.vocabulary_used, row.vocabulary_size, row.over_limit) == (4, 257, 1)


def test_a_percentile_is_a_length_that_leaves_that_share_whole():
    [row] = hf_ext.stats(hf_ext.CharTokenizer(), {"a": ["a" * size for size in range(1, 101)]}).rows
    assert row.lengths == {"p50": 52, "p90": 92, "p95": 97, "p99": 101, "max": 102}  # with bos and eos
    assert (row.tokens, row.over_limit) == (5050, None)


def test_each_tokenizer_meets_each_file(pair_of, tmp_path):
    lines = {"en.txt": ["The row  7.", "Another line"], "he.txt": ["בוקר טוב", "עולם"]}
    for name, texts in lines.items():
        (tmp_path / name).write_text("\n".join(texts))
    pairs = [pair_of(name) for name in ("smollm2", "bert")]
    report = hf_ext.stats([ours for ours, _ in pairs], [tmp_path / name for name in lines], unit="line")
    assert [row.tokens for row in report.rows] == [
        sum(len(reference.encode(text, add_special_tokens=False)) for text in texts)
        for texts in lines.values()
        for _, reference in pairs
    ]


def test_lost_text_is_counted(pair_of):
    models = [pair_of("smollm2")[0], pair_of("bert")[0], hf_ext.CharTokenizer()]
    rows = hf_ext.stats(models, {"odd": ["a\x04 😀 \u200b b"]}).rows
    assert [(row.unknown_tokens, row.dropped_bytes) for row in rows] == [(0, 1), (1, 4), (3, 0)]


def test_a_text_without_tokens_or_words_has_no_ratios(pair_of):
    report = hf_ext.stats(pair_of("bert")[0], {"blank": ["  "]})
    assert (report.rows[0].bytes_per_token, report.rows[0].tokens_per_word) == (None, None)
    assert "bytes per token" in report.to_html()


def test_bad_input_is_refused(make_folder, tmp_path):
    folder = make_folder()
    (tmp_path / "empty.txt").touch()
    with pytest.raises(ValueError, match=r"empty\.txt: there is no text"):
        hf_ext.stats(folder, tmp_path / "empty.txt")
    with pytest.raises(FileNotFoundError, match=r"absent\.txt"):
        hf_ext.stats(folder, [tmp_path / "absent.txt"])
    with pytest.raises(ValueError, match="at least one"):
        hf_ext.stats([], {"a": ["a"]})
    with pytest.raises(ValueError, match="'page'"):
        hf_ext.stats(folder, {"a": ["a"]}, unit="page")


def test_the_share_lost_is_in_bytes_and_a_lossy_tokenizer_is_not_ranked(pair_of):
    models = [pair_of(name)[0] for name in ("t5", "smollm2", "gpt2")]
    report = hf_ext.stats(models, {"zh": ["ok", "the 世界你好 is", "<unk>"]})
    t5, smollm2, gpt2 = report.rows
    assert t5.tokens < smollm2.tokens
    assert (t5.lost_bytes, t5.lost_share, t5.rank) == (12, 12 / 26, None)
    assert gpt2.tokens < smollm2.tokens
    assert [(row.lost_bytes, row.rank) for row in (smollm2, gpt2)] == [(0, 2), (0, 1)]
    assert "46.2%" in str(report)


def test_a_rare_loss_keeps_the_rank(pair_of):
    [row] = hf_ext.stats(pair_of("smollm2")[0], {"en": ["word " * 1000 + "\x04"]}).rows
    assert (row.lost_bytes, row.rank, row.cells()["text lost"]) == (1, 1, "<0.1%")


def test_a_chat_is_one_document_as_long_as_its_rendered_template(smollm2, pair_of):
    messages = [{"role": "user", "content": "Hi a\x04b"}, {"role": "assistant", "content": "Hello!"}]
    rows = [{"messages": messages}, {"messages": messages * 3}]
    texts = [smollm2.apply_chat_template(row["messages"], tokenize=False) for row in rows]
    short, long = (len(pair_of("smollm2")[1].encode(text)) for text in texts)
    report = hf_ext.stats([smollm2, pair_of("bert")[0]], {"chats": rows})
    ours, bert = report.rows
    assert (ours.documents, ours.lengths["p50"], ours.max_length) == (2, short, long)
    assert (ours.bytes, ours.dropped_bytes) == (4 * 12, 4)
    assert (bert.max_length, bert.over_limit) == (None, None)
    assert "no chat template" in str(report)


def test_a_chat_that_the_template_refuses_is_a_bad_row(make_folder):
    template = "{{ raise_exception('too many') if messages[1:] else messages[0].content }}"
    folder, message = make_folder(chat_template=template), {"role": "user", "content": "abc"}
    rows = [{"messages": [message]}, {"messages": [message] * 2}, {"text": "abcde"}]
    with pytest.raises(ValueError, match=r"document 1: .*too many"):
        hf_ext.stats(folder, {"mixed": rows})
    with pytest.warns(UserWarning, match="skipped 1 bad row"):
        [row] = hf_ext.stats(folder, {"mixed": hf_ext.skip_bad_rows(rows)}).rows
    assert (row.documents, row.chats, row.lengths["p50"], row.lengths["max"]) == (2, 1, 3, 5)


def test_the_limit_of_a_sentence_transformer_is_its_max_seq_length(make_folder):
    folder = make_folder(model_max_length=512)
    (folder / "sentence_bert_config.json").write_text('{"max_seq_length": 4}')
    [row] = hf_ext.stats(folder, {"a": ["abcdef", "a"]}).rows
    assert (row.limit, row.over_limit, row.max_length) == (4, 1, 4)


def test_a_prompt_and_its_completion_are_one_document_without_a_template(smollm2):
    [row] = hf_ext.stats(smollm2, {"pairs": [{"prompt": "The sky is", "completion": " blue"}]}).rows
    assert (row.documents, row.max_length) == (1, 5)  # four words and eos
