"""From characters to byte-level BPE, in examples small enough to check by hand. Start reading here."""

import string

import pytest
import torch

from hf_ext import CharBPETokenizer, CharTokenizer, WordTokenizer, compress, expand, shift_window
from hf_ext.core.models.bpe import twin
from hf_ext.core.models.bpe.alphabet import to_printable

PAD, BOS, EOS, A, B = 0, 1, 2, 13, 14


class TestCharacters:
    tok = CharTokenizer()

    def test_the_vocabulary_is_three_special_tokens_and_then_the_printable_characters(self):
        assert len(self.tok) == 103
        assert self.tok.convert_ids_to_tokens(range(103)) == ["<pad>", "<bos>", "<eos>", *string.printable]

    def test_each_character_is_one_id(self):
        assert self.tok.encode("baba", add_special_tokens=False) == [14, 13, 14, 13]
        assert self.tok.encode("baba") == [1, 14, 13, 14, 13, 2]

    def test_an_unknown_character_is_an_error_that_names_it(self):
        with pytest.raises(ValueError, match=r"'ç' \(U\+00E7\)"):
            self.tok("maça")

    def test_the_unknown_token_is_opt_in_and_comes_last(self):
        assert CharTokenizer(unk_token="<unk>").encode("aç", add_special_tokens=False) == [A, 103]

    def test_a_special_token_typed_in_the_text_is_one_token(self):
        assert self.tok.encode("<bos>a<eos>", add_special_tokens=False) == [1, 13, 2]

    def test_both_halves_of_a_pair_are_wrapped(self):
        assert self.tok.decode(self.tok.encode("cachorro", "dog")) == "<bos>cachorro<eos><bos>dog<eos>"

    @pytest.mark.parametrize(
        ("options", "rows"),
        [
            ({"padding": True}, [[A, PAD, PAD], [B, A, B]]),
            ({"padding": True, "padding_side": "left"}, [[PAD, PAD, A], [B, A, B]]),
            ({"padding": "max_length", "max_length": 4}, [[A, PAD, PAD, PAD], [B, A, B, PAD]]),
            ({"truncation": True, "max_length": 2}, [[A], [B, A]]),
            (
                {"padding": True, "padding_side": "left", "truncation": True, "max_length": 2},
                [[PAD, A], [B, A]],
            ),
        ],
    )
    def test_batches_are_padded_and_truncated(self, options, rows):
        assert self.tok(["a", "bab"], add_special_tokens=False, **options).input_ids == rows

    def test_a_batch_can_come_unpadded_as_a_jagged_tensor(self):
        ids = self.tok(["a", "bab"], return_tensors="jagged").input_ids
        assert ids.layout == torch.jagged
        assert [row.tolist() for row in ids.unbind()] == [[BOS, A, EOS], [BOS, B, A, B, EOS]]

    def test_a_generation_window_drops_its_oldest_token(self):
        assert shift_window(torch.tensor([[1, 5, 6]]), torch.tensor([[7]])).tolist() == [[5, 6, 7]]


class TestWords:
    def test_each_word_seen_has_an_id_and_an_unseen_one_is_unknown(self):
        tok = WordTokenizer.train(["the cat sat on the mat"])
        assert set(tok.get_vocab()) - set(tok.all_special_tokens) == {"the", "cat", "sat", "on", "mat"}
        assert tok.tokenize("the dog sat") == ["the", "<unk>", "sat"]

    def test_n_grams_are_runs_of_characters(self):
        tok = WordTokenizer.train(["banana"], ngram=2)
        assert tok.tokenize("nabaxx") == ["na", "ba", "<unk>"]
        assert tok.decode(tok.encode("nanaba"), skip_special_tokens=True) == "nanaba"


COUNTS = {"low": 5, "lower": 2, "newest": 6, "widest": 3}
MERGES = [("e", "s", 9), ("es", "t", 9), ("est", "</w>", 9), ("l", "o", 7), ("lo", "w", 7)]


class TestEndOfWordBPE:
    tok = CharBPETokenizer.train(COUNTS, vocab_size=4 + 11 + 5)  # special tokens, alphabet, merges

    def test_the_commonest_pair_merges_and_a_tie_goes_to_the_smallest(self):
        assert twin.train({(*word, "</w>"): count for word, count in COUNTS.items()}, 5) == MERGES
        assert self.tok.merges == [(left, right) for left, right, _ in MERGES]

    def test_the_end_of_a_word_is_a_symbol_of_the_alphabet(self):
        assert self.tok.convert_ids_to_tokens(range(4, 15)) == [*"deilnorstw", "</w>"]

    def test_a_new_word_is_cut_by_the_same_merges(self):
        assert self.tok.tokenize("lowest") == ["low", "est</w>"]
        assert self.tok.tokenize("lower") == ["low", "e", "r", "</w>"]

    def test_an_emoji_is_unknown(self):
        assert self.tok.tokenize("😀") == ["<unk>", "</w>"]


class TestCompression:
    def test_rules_expand_back(self):
        rules = [tuple(b"Aat"), tuple(b"Bth"), tuple(b"CBe")]
        assert expand(rules, b"C cA sA on C mA") == b"the cat sat on the mat"

    def test_a_rule_pays_from_four_uses_up(self):
        assert compress(b"at,at.at!") == ([], b"at,at.at!")
        assert compress(b"at,at.at!at") == ([(0, ord("a"), ord("t"))], b"\0,\0.\0!\0")


class TestSmolLM2:
    def test_its_size(self, smollm2):
        assert (len(smollm2), len(smollm2.merges)) == (49_152, 48_900)

    def test_bytes_are_shown_as_printable_characters(self):
        assert to_printable(b" \x00\x90\xd7") == "\u0120Ā\u0132×"

    def test_a_space_belongs_to_the_word_after_it(self, smollm2):
        tokens = smollm2.tokenize("The best animal in the world is a cat, because ")
        assert " ".join(tokens) == "The Ġbest Ġanimal Ġin Ġthe Ġworld Ġis Ġa Ġcat , Ġbecause Ġ"

    def test_nine_merges_build_wikipedia(self, smollm2):
        merges = smollm2.merges
        steps = twin.merge_steps("ĠWikipedia", {pair: rank for rank, pair in enumerate(merges)})
        used = {" ".join(merges[rank]) for rank, _ in steps}
        assert used == {"ĠW ikipedia", "ikip edia", "ik ip", "i k", "i p", "ed ia", "e d", "i a", "Ġ W"}
        assert smollm2.encode(" Wikipedia") == [10727]

    def test_an_earlier_merge_can_take_the_letter_that_another_needs(self, smollm2):
        tokens = smollm2.tokenize("Supercalifragilisticexpialidocious")
        assert " ".join(tokens) == "Super cal if rag il istice x p ial id ocious"
        merges = smollm2.merges
        assert ("p", "ial") not in merges
        assert merges.index(("i", "al")) < merges.index(("p", "i"))

    def test_hebrew_takes_more_tokens_than_characters(self, smollm2):
        ids = [37657, 23970, 162, 117, 30825, 12960, 242, 23970, 37657, 12960, 112, 23970, 31838, 162, 247]
        assert smollm2.encode("בוקר טוב עולם") == ids
        assert (len(smollm2.encode("ב")), len(smollm2.encode("ק"))) == (1, 2)
