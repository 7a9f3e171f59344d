"""What we save gives the same ids in a process that has never imported hf_ext."""

import json

import pytest
import tokenizers

import hf_ext
from hf_ext.tokenizer.kinds import KINDS
from tests.ecosystem.downloads import release
from tests.ecosystem.kinds import TEXTS, trained
from tests.tiny_model import invented_text

CHAT = [{"role": "user", "content": "Who rose?"}]
SAMPLES = [*TEXTS, "row  7", invented_text(2)]
READ_BACK = """
    import json, pathlib, sys
    sys.modules.update(hf_ext=None, torch=None)
    import transformers

    texts, chat = json.loads(pathlib.Path("input.json").read_text())
    found = {"version": transformers.__version__}
    for folder in pathlib.Path("saved").iterdir():
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        batch = tokenizer(texts, padding=True)
        found[folder.name] = [
            dict(batch),
            tokenizer.batch_decode(batch["input_ids"]),
            tokenizer.apply_chat_template(chat, return_dict=True)["input_ids"],
            sorted(tokenizer.all_special_ids),
            getattr(tokenizer, "image_token", None),
        ]
    print(json.dumps(found))
"""


@pytest.fixture(scope="module")
def ours(folder_of):
    smollm2 = hf_ext.load_tokenizer(folder_of("smollm2"), padding_side="left")
    bert = hf_ext.load_tokenizer(folder_of("bert"), chat_template=trained("char").chat_template)
    named = hf_ext.CharTokenizer(
        unk_token="<unk>", extra_special_tokens={"image_token": "<image>"}, chat_template=bert.chat_template
    )
    others = {"extended": smollm2.train_more(iter([invented_text()]), 100), "bert": bert, "named": named}
    return {kind: trained(kind) for kind in KINDS} | others


def test_the_tokenizers_library(ours, tmp_path):
    for name, tokenizer in ours.items():
        tokenizer.save_pretrained(tmp_path / name)
        library = tokenizers.Tokenizer.from_file(str(tmp_path / name / "tokenizer.json"))
        assert [row.ids for row in library.encode_batch(SAMPLES)] == tokenizer(SAMPLES).input_ids


@pytest.mark.parametrize(("version", "portable"), [("5", False), ("5", True), ("4.57", True)])
def test_plain_transformers(version, portable, ours, python, tmp_path):
    (tmp_path / "input.json").write_text(json.dumps([SAMPLES, CHAT]))
    for name, tokenizer in ours.items():
        tokenizer.save_pretrained(tmp_path / "saved" / name, portable=portable)
    found = python(READ_BACK, **({} if version == "5" else {"PYTHONPATH": release("transformers==4.57.6")}))

    assert found["version"].startswith(f"{version}.")
    for name, tokenizer in ours.items():
        batch = tokenizer(SAMPLES, padding=True)
        decoded = tokenizer.batch_decode(batch.input_ids)
        if (version, name) == ("4.57", "bpe"):  # its tokenizers 0.22 gives an added word no </w>
            decoded = [text.replace("jalapeño ", "jalapeño") for text in decoded]
        assert found[name] == [
            dict(batch),
            decoded,
            tokenizer.apply_chat_template(CHAT).input_ids,
            sorted(tokenizer.all_special_ids),
            "<image>" if name == "named" else None,
        ], name
        back = hf_ext.load_tokenizer(tmp_path / "saved" / name)
        assert (type(back), back(SAMPLES, padding=True)) == (type(tokenizer), batch)
        assert sorted(back.all_special_ids) == sorted(tokenizer.all_special_ids)
