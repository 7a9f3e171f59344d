"""Counting and encoding on datatrove's executors give what one process gives."""

import json
import os
import subprocess
import sys
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
import tokenizers
from datatrove.executor import LocalPipelineExecutor
from datatrove.pipeline.readers import JsonlReader

import hf_ext
from hf_ext.datatrove import CountWords, EncodeShards, merge_counts, merge_shards
from hf_ext.refit.texts import english
from tests.ecosystem.kinds import trained
from tests.ecosystem.workers import fail_once
from tests.tiny_model import invented_text

EXAMPLE = Path(__file__).parents[2] / "examples" / "slurm" / "train_and_encode.py"
FILES = [
    list(english()),
    invented_text(60).splitlines(),
    ["a<eos>b <unk> <extra>c</s>  12345\r\n\n \x1f\u2028 🦒 IT'S"] * 50,
]
DOCUMENTS = [text for texts in FILES for text in texts]


@pytest.fixture
def reader(tmp_path):
    (tmp_path / "corpus").mkdir()
    for number, texts in enumerate(FILES):
        lines = [json.dumps({"text": text}) + "\n" for text in texts]
        (tmp_path / "corpus" / f"{number}.jsonl").write_text("".join(lines))
    return JsonlReader(str(tmp_path / "corpus"))


def execute(pipeline, tmp_path, workers=1):
    """Four tasks for three files, so one gets nothing."""
    LocalPipelineExecutor(pipeline, 4, workers, str(tmp_path / "logs"), start_method="spawn").run()


def execute_with_one_failure(reader, step, merge, tmp_path):
    pipeline = [reader, partial(fail_once, tmp_path / "failed"), step]
    with pytest.raises(ConnectionError):
        execute(pipeline, tmp_path, workers=2)
    with pytest.raises(FileNotFoundError, match="finished"):
        merge(step.output_folder)
    execute(pipeline, tmp_path, workers=2)
    return merge(step.output_folder)


def saved(tokenizer, folder):
    tokenizer.save_pretrained(folder)
    return (folder / "tokenizer.json").read_bytes()


def rows_of(folder):
    return [
        np.load(folder / shard["ids"], mmap_mode="r")[start:end].tolist()
        for shard in json.loads((folder / "shards.json").read_text())["shards"]
        for start, end in pairwise(np.load(folder / shard["bounds"]))
    ]


def expected_rows(folder):
    library = tokenizers.Tokenizer.from_file(f"{folder}/tokenizer.json")
    library.encode_special_tokens = True  # one that a document spells is text
    return [row.ids for row in library.encode_batch(DOCUMENTS)]


def test_counts_survive_a_failed_task(reader, tmp_path):
    counts = execute_with_one_failure(reader, CountWords(tmp_path / "counts"), merge_counts, tmp_path)
    spread, alone = (hf_ext.ByteBPETokenizer.train(corpus, 600) for corpus in (counts, iter(DOCUMENTS)))
    assert saved(spread, tmp_path / "a") == saved(alone, tmp_path / "b")
    assert counts[" 12345"] == 50


def test_shards_survive_a_failed_task(reader, tmp_path):
    tokenizer = trained("byte-bpe")
    tokenizer.save_pretrained(tmp_path / "tokenizer")
    step = EncodeShards(tmp_path / "shards", tmp_path / "tokenizer", append_eos=True, shard_tokens=500)
    manifest = execute_with_one_failure(reader, step, merge_shards, tmp_path)

    expected = expected_rows(tmp_path / "tokenizer")
    assert all(row[-1] == tokenizer.eos_token_id != row[-2] for row in expected)  # so none is appended
    assert rows_of(tmp_path / "shards") == expected
    assert (manifest["documents"], manifest["tokens"]) == (len(expected), sum(map(len, expected)))
    (window,) = hf_ext.ShardDataset(tmp_path / "shards", manifest["tokens"], separate_documents=True)
    assert window["input_ids"].tolist() == [id_ for row in expected for id_ in row]
    assert window["position_ids"].tolist() == [at for row in expected for at in range(len(row))]


def test_eos_is_appended_where_the_tokenizer_does_not_add_it(reader, tmp_path):
    trained("byte-bpe").save_pretrained(tmp_path / "tokenizer")
    step = EncodeShards(
        tmp_path / "shards", tmp_path / "tokenizer", add_special_tokens=False, append_eos=True
    )
    step.run(reader.run())
    merge_shards(tmp_path / "shards")
    assert rows_of(tmp_path / "shards") == [row[1:] for row in expected_rows(tmp_path / "tokenizer")]


def test_shards_that_are_not_merged_are_refused(reader, tmp_path):
    trained("byte-bpe").save_pretrained(tmp_path / "tokenizer")
    EncodeShards(tmp_path / "shards", tmp_path / "tokenizer").run(reader.run())
    with pytest.raises(FileNotFoundError, match="merge_shards"):
        hf_ext.ShardDataset(tmp_path / "shards", 8)


@pytest.mark.parametrize("split", [False, True])
def test_a_special_token_in_a_document_is_text_unless_it_is_asked_for(reader, tmp_path, split):
    (tokenizer := hf_ext.ByteBPETokenizer.train(["a"], 259)).save_pretrained(tmp_path / "tokenizer")
    EncodeShards(tmp_path / "shards", tmp_path / "tokenizer", split_special_tokens=split).run(reader.run())
    merge_shards(tmp_path / "shards")
    assert rows_of(tmp_path / "shards")[-1].count(tokenizer.eos_token_id) == (1 if split else 2)


@pytest.mark.parametrize(
    ("kind", "cls", "options"),
    [
        ("bpe", hf_ext.CharBPETokenizer, {}),
        ("byte-bpe", hf_ext.ByteBPETokenizer, {"pattern": "llama3", "special_tokens": ["<extra>"]}),
        ("byte-bpe", hf_ext.ByteBPETokenizer, {"pattern": "smollm2", "eos_token": "</s>"}),
    ],
)
def test_merged_counts_train_the_same_tokenizer(kind, cls, options, reader, tmp_path):
    execute([reader, CountWords(tmp_path / "counts", kind, **options)], tmp_path)
    spread = cls.train(merge_counts(tmp_path / "counts"), 600, **options)
    assert saved(spread, tmp_path / "a") == saved(cls.train(iter(DOCUMENTS), 600, **options), tmp_path / "b")


def test_merged_counts_continue_a_tokenizer_the_same_way(reader, tmp_path):
    tokenizer = trained("byte-bpe")
    tokenizer.save_pretrained(tmp_path / "tokenizer")
    execute([reader, CountWords(tmp_path / "counts", tokenizer=tmp_path / "tokenizer")], tmp_path)
    spread = tokenizer.train_more(merge_counts(tmp_path / "counts"), 100)
    assert spread.merges == tokenizer.train_more(iter(DOCUMENTS), 100).merges


def test_parts_of_two_runs_are_not_added_up(reader, tmp_path):
    for tasks in (1, 2):
        CountWords(tmp_path / "counts").run(reader.run(), 0, tasks)
    with pytest.raises(ValueError, match=r"mixes runs of \[1, 2\] tasks"):
        merge_counts(tmp_path / "counts")


@pytest.mark.parametrize(
    ("folder", "options", "message"),
    [
        ("s3://bucket/counts", {}, "not a URL"),
        ("counts", {"kind": "unigram"}, "kind is 'unigram'"),
        ("counts", {"pattern": "gpt5"}, "pattern is 'gpt5'"),
        ("counts", {"pattern": "qwen", "tokenizer": "folder"}, "pass it alone"),
    ],
)
def test_bad_options_are_refused_before_any_job_is_sent(folder, options, message):
    with pytest.raises(ValueError, match=message):
        CountWords(folder, **options)


# In place of a cluster: it runs each task of the submitted array at once, and prints a job id.
SBATCH = """#!/bin/bash
script="${@: -1}"
export SLURM_NODELIST=localhost
last=$(sed -n 's/^#SBATCH --array=0-\\([0-9]*\\).*/\\1/p' "$script")
for task in $(seq 0 "$last"); do SLURM_ARRAY_TASK_ID=$task bash "$script" >&2 || exit 1; done
echo Submitted batch job 1
"""
SRUN = '#!/bin/bash\nwhile [[ $1 == -* || $1 =~ ^[0-9]+$ ]]; do shift; done\nexec "$@"\n'


@pytest.mark.parametrize("where", [(), ("--partition", "cpu")], ids=["local", "slurm"])
def test_the_slurm_example(where, reader, tmp_path):
    for name, script in {"sbatch": SBATCH, "srun": SRUN, "scontrol": "#!/bin/bash\necho localhost\n"}.items():
        (tmp_path / name).write_text(script)
        (tmp_path / name).chmod(0o755)
    path = os.pathsep.join([str(tmp_path), str(Path(sys.executable).parent), os.environ["PATH"]])
    command = [sys.executable, EXAMPLE, "corpus", "work", "--vocab-size", "600", "--tasks", "3", *where]
    subprocess.run(command, cwd=tmp_path, env=os.environ | {"PATH": path, "HOME": str(tmp_path)}, check=True)

    alone = hf_ext.ByteBPETokenizer.train(iter(DOCUMENTS), 600)
    assert (tmp_path / "work" / "tokenizer" / "tokenizer.json").read_bytes() == saved(
        alone, tmp_path / "alone"
    )
    assert rows_of(tmp_path / "work" / "shards") == expected_rows(tmp_path / "alone")
