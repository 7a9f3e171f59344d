"""`export_gguf`: plan, write and compare."""

import os
import shutil
from collections.abc import Iterable
from importlib.util import find_spec
from itertools import chain
from pathlib import Path
from typing import Any

import torch
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from hf_ext.corpus.documents import Source, read_documents
from hf_ext.export import comparing
from hf_ext.export.header import Header
from hf_ext.export.planning import Plan, make_plan
from hf_ext.export.report import ExportReport, run_command
from hf_ext.model.reading import origin_of
from hf_ext.refit.saving import save_weights
from hf_ext.storage.downloading import find
from hf_ext.storage.staging import check_output_folder, staged
from hf_ext.tokenizer import Tokenizer

DTYPES = ("f16", "bf16", "q8_0")
_MAGIC = b"GGUF"


def export_gguf(
    model: str | os.PathLike[str] | torch.nn.Module,
    file: str | os.PathLike[str],
    *,
    tokenizer: PreTrainedTokenizerBase | None = None,
    dtype: str | None = None,
    eval: Source | None = None,
    field: str | None = None,
    **hub_options: Any,
) -> ExportReport:
    """Write a model and its tokenizer into one GGUF file, for llama.cpp and Ollama.

    `model` is a folder, a Hub name, a `SentenceTransformer` or a transformers model. The last needs
    `tokenizer`, unless it came from `hf_ext.load`. `dtype` is "f16", "bf16" or "q8_0". By default bfloat16
    weights stay so, and others become float16. If llama.cpp is on the PATH, its ids are compared with the
    tokenizer's, on awkward texts and on the documents of `eval`.

    >>> print(export_gguf("HuggingFaceTB/SmolLM2-135M-Instruct", "smollm2.gguf"))  # doctest: +SKIP
    """
    if not find_spec("gguf"):
        raise OSError('exporting needs the extra "gguf": pip install "hf-ext[gguf]"')
    if dtype is not None and (dtype := str(dtype).lower()) not in DTYPES:
        raise ValueError(
            f"dtype is {dtype!r}, not one of {', '.join(DTYPES)}. For other quantizations, export in 16 bits "
            "and run llama.cpp's llama-quantize on the file"
        )
    file, documents = Path(file), _eval_documents(eval, field)
    _check_output_file(file)
    with staged(file.parent) as stage:
        if isinstance(model, torch.nn.Module):
            if hub_options:
                raise TypeError(f"{min(hub_options)} applies to a Hub name, not to a loaded model")
            _save_loaded(model, tokenizer, stage / "model")
            plan = make_plan(find(stage / "model"), f"this {type(model).__name__}")
            header = plan.header
        elif tokenizer is not None:
            raise TypeError("a folder is exported with its own tokenizer; pass tokenizer with a loaded model")
        else:
            plan = make_plan(find(model, **hub_options))
            # Not general.name, for some values of which llama.cpp changes how it tokenizes.
            header = Header({"basename": Path(model).resolve().name}) | plan.header
        dtype = _write(plan, header, dtype, stage / "model.gguf")
        (stage / "model.gguf").replace(file)
    return ExportReport(
        file=str(file),
        bytes=file.stat().st_size,
        architecture=plan.family.architecture,
        dtype=dtype,
        tokens=plan.config.vocab_size,
        notes=list(header.notes),
        comparisons=_compare(plan, file, documents) if shutil.which(comparing.TOKENIZE) else {},
        command=run_command(plan, file),
    )


def _eval_documents(source: Source | None, field: str | None) -> Iterable[str] | None:
    """The first one is read at once, so that a wrong file or field is refused before the work."""
    if source is None:
        if field is not None:
            raise ValueError("field names a field of the eval files, and there are none")
        return None
    if not shutil.which(comparing.TOKENIZE):
        raise FileNotFoundError(
            f"eval compares with llama.cpp, whose {comparing.TOKENIZE} is not on the PATH"
        )
    documents = read_documents(source, field, unit="line")
    if (first := next(documents, None)) is None:
        raise ValueError("the eval files hold no text")
    return chain([first], documents)


def _check_output_file(file: Path) -> None:
    if file.is_dir():
        raise IsADirectoryError(f"{file}: the output must be a file, such as {file / 'model.gguf'}")
    if not file.parent.is_dir():
        raise FileNotFoundError(f"{file}: there is no folder {file.parent}")
    if file.exists():
        with file.open("rb") as held:
            if not file.is_file() or held.read(len(_MAGIC)) not in (_MAGIC, b""):
                raise FileExistsError(f"{file}: only a GGUF file is replaced, and this is not one")
    check_output_folder(file.parent, overwrite=True)


def _save_loaded(model: Any, tokenizer: Any, folder: Path) -> None:
    """A loaded model is exported through a temporary checkpoint, which covers offloaded weights too."""
    if isinstance(model, PreTrainedModel):
        tokenizer = (
            getattr(model.get_input_embeddings(), "tokenizer", None) if tokenizer is None else tokenizer
        )
        if tokenizer is None:
            raise TypeError("the model has no tokenizer attached; pass tokenizer=...")
        save_weights(model, folder)
        if isinstance(tokenizer, Tokenizer):
            for name, content in origin_of(model, tokenizer).sentence_files.items():
                (folder / name).parent.mkdir(exist_ok=True)
                (folder / name).write_bytes(content)
    elif hasattr(model, "save_pretrained"):
        model.save_pretrained(str(folder))
    else:
        raise TypeError(f"expected a folder, a Hub name or a pretrained model, got {type(model).__name__}")
    if tokenizer is not None:
        tokenizer.save_pretrained(folder)


def _write(plan: Plan, header: Header, dtype: str | None, file: Path) -> str:
    """Returns the dtype that it used."""
    from hf_ext.export.saving import save_gguf  # these two import the extra
    from hf_ext.export.tensors import read_tensors

    tensors, is_bfloat16 = read_tensors(plan)
    dtype = dtype or ("bf16" if is_bfloat16 else "f16")
    save_gguf(file, plan.family.architecture, header, tensors, dtype)
    with file.open("rb+") as written:
        os.fsync(written.fileno())
    return dtype


def _compare(plan: Plan, file: Path, documents: Iterable[str] | None) -> dict[str, comparing.Comparison]:
    corpora = {"awkward": comparing.awkward_texts(plan), "eval": documents}
    try:
        return {
            name: comparing.compare(file, plan, texts) for name, texts in corpora.items() if texts is not None
        }
    except ChildProcessError as error:
        raise ChildProcessError(f"{file} is written, but {error}. A newer llama.cpp may run it") from None
