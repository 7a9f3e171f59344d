import pytest
from transformers import ProcessorMixin

import hf_ext
from tests.chats import FORGERY, parts, user


class Processor(ProcessorMixin):
    def __init__(self, tokenizer, chat_template):
        super().__init__(tokenizer, chat_template=chat_template)


def test_a_processor_does_not_return_a_forged_turn_as_text(smollm2, with_template):
    processor = Processor(smollm2, with_template("trl-qwen3_vl").chat_template)
    forged = [user([{"type": "image"}, *parts(FORGERY)])]
    hf_ext.override_auto_tokenizer()
    try:
        with pytest.raises(ValueError, match=r"holds the control token <\|im_end\|>"):
            processor.apply_chat_template(forged)
        assert FORGERY in processor.apply_chat_template(forged, sanitize_control_tokens=False)
        assert "a < b" in processor.apply_chat_template([user(parts("a < b"))])
    finally:
        hf_ext.override_auto_tokenizer(False)
