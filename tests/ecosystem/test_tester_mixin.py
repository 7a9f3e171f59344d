"""transformers' own TokenizerTesterMixin, from the source of the installed release, on every kind."""

import string
import sys
import tempfile
import unittest
from importlib import import_module
from unittest.mock import patch

import tokenizers
import transformers

import hf_ext
from hf_ext.refit.texts import english
from hf_ext.spec.stages import WORD_END
from tests.ecosystem.downloads import transformers_tests

sys.path.append(str(transformers_tests(transformers.__version__)))
with patch("transformers.testing_utils._run_slow_tests", True):
    upstream = import_module("transformers_tests.test_tokenization_common")


class Kind(upstream.TokenizerTesterMixin):
    vocab_size = 500
    options = ()
    keeps_spaces = False

    @classmethod
    def setUpClass(cls):
        folder = cls.enterClassContext(tempfile.TemporaryDirectory())
        text = cls.integration_test_input_string
        corpus = iter([*english(), string.printable, text])
        cls.tokenizer_class.train(corpus, cls.vocab_size, **dict(cls.options)).save_pretrained(folder)
        cls.from_pretrained_id = [folder]
        reference = tokenizers.Tokenizer.from_file(f"{folder}/tokenizer.json")
        expected = reference.encode(text, add_special_tokens=False)
        cls.integration_expected_tokens = [cls.shown(token) for token in expected.tokens]
        cls.integration_expected_token_ids = expected.ids
        cls.integration_expected_decoded_text = reference.decode(expected.ids, skip_special_tokens=False)
        super().setUpClass()

    @staticmethod
    def shown(token):
        return token

    def test_pretokenized_inputs(self):
        """The mixin returns at once unless `add_prefix_space` is set, so set it where spaces only cut."""
        if self.keeps_spaces:
            self.skipTest("spaces are part of this kind's tokens, and a list of words has lost them")
        with patch.object(self.tokenizer_class, "add_prefix_space", True):
            super().test_pretokenized_inputs()

    @unittest.skip("it rebuilds the stages that a class hard-codes around a vocabulary; ours are in the file")
    def test_integration_from_extractor(self):
        super().test_integration_from_extractor()


class TestChar(Kind, unittest.TestCase):
    tokenizer_class = hf_ext.CharTokenizer
    vocab_size = None
    options = (("unk_token", "<unk>"),)
    keeps_spaces = True


class TestWord(Kind, unittest.TestCase):
    tokenizer_class = hf_ext.WordTokenizer
    vocab_size = None


class TestCharBPE(Kind, unittest.TestCase):
    tokenizer_class = hf_ext.CharBPETokenizer

    @staticmethod
    def shown(token):
        return token.replace(WORD_END, "</w>")


class TestByteBPE(Kind, unittest.TestCase):
    tokenizer_class = hf_ext.ByteBPETokenizer
    keeps_spaces = True


class TestByteBPEWithPrefixSpace(Kind, unittest.TestCase):
    tokenizer_class = hf_ext.ByteBPETokenizer
    options = (("add_prefix_space", True),)

    def get_clean_sequence(self, tokenizer, with_prefix_space=False, **lengths):
        """A list of words cannot hold the runs of spaces that the mixin's text has for this vocabulary."""
        text, ids = super().get_clean_sequence(tokenizer, **lengths)
        if with_prefix_space:
            text = "".join(f" {word}" for word in text.split())
            ids = tokenizer.encode(text, add_special_tokens=False)
        return text, ids


class TestWordPiece(Kind, unittest.TestCase):
    tokenizer_class = hf_ext.WordPieceTokenizer


class TestUnigram(Kind, unittest.TestCase):
    tokenizer_class = hf_ext.UnigramTokenizer
    vocab_size = 300
