"""Files in the shape of tokenizers that are not at hand, around the vocabulary of one that is."""

from hf_ext.core.text.patterns import Pattern
from hf_ext.spec import recipes
from hf_ext.spec.added import added_token


def like_gemma(mistral):
    """Gemma 3's stages, its 6,415 added tokens, its token with an inner space, and gaps among the bytes."""
    model = mistral["model"]
    spare = {f"<0x{byte:02X}>": f"<spare{byte}>" for byte in range(ord("A"), ord("Z") + 1)}
    tokens = [spare.get(token, token) for token in sorted(model["vocab"], key=model["vocab"].get)]
    runs = [unit * size for unit in "\n\t" for size in range(1, 32)]
    added = [*runs, "<table>", "</table>", "<b>", "</b>", "<start_of_turn>", "<end_of_turn>"]
    added += [f"<unused{number}>" for number in range(6415 - len(added) - len(mistral["added_tokens"]))]
    vocab = recipes.number([*tokens, ">▁</", *added])
    pairs = [merge.split(" ") if isinstance(merge, str) else merge for merge in model["merges"]]
    entries = [
        {"id": vocab[token]} | added_token(token, "turn" in token, normalized=False) for token in added
    ]
    return recipes.fallback_bpe({}, []) | {
        "added_tokens": mistral["added_tokens"] + entries,
        "pre_tokenizer": {
            "type": "Split",
            "pattern": {"String": " "},
            "behavior": "MergedWithPrevious",
            "invert": False,
        },
        "post_processor": mistral["post_processor"],
        "model": model | {"vocab": vocab, "merges": [*pairs, [">", "▁</"]]},
    }


def like_deepseek(byte_level):
    """DeepSeek V3's three splits in turn, after a normalizer with no steps."""
    splits = recipes.byte_bpe(Pattern.DEEPSEEK, {}, [])["pre_tokenizer"]
    return byte_level | {"normalizer": {"type": "Sequence", "normalizers": []}, "pre_tokenizer": splits}
