"""Train a tokenizer on a folder of JSON Lines files and encode them, as four Slurm jobs in a chain.

    python train_and_encode.py /shared/corpus /shared/work --partition cpu --tasks 256

Without --partition it runs on this machine. Run it again after a failure: finished tasks are skipped.
"""

import argparse
from pathlib import Path

from datatrove.executor import LocalPipelineExecutor, SlurmPipelineExecutor
from datatrove.pipeline.readers import JsonlReader

from hf_ext.datatrove import CountWords, EncodeShards


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--partition")
    parser.add_argument("--tasks", type=int, default=2, help="A task takes whole files.")
    parser.add_argument("--vocab-size", type=int, default=32000)
    arguments = parser.parse_args()
    work, reader = arguments.work.absolute(), JsonlReader(str(arguments.corpus.absolute()))

    # A function travels to its node without this file's globals, so it makes its own imports.
    def train(*_: object) -> None:
        from hf_ext import ByteBPETokenizer
        from hf_ext.datatrove import merge_counts

        tokenizer = ByteBPETokenizer.train(merge_counts(work / "counts"), arguments.vocab_size)
        tokenizer.save_pretrained(work / "tokenizer")

    def merge(*_: object) -> None:
        from hf_ext.datatrove import merge_shards

        merge_shards(work / "shards")

    jobs = {
        "count": ([reader, CountWords(work / "counts")], arguments.tasks),
        "train": ([train], 1),
        "encode": ([reader, EncodeShards(work / "shards", work / "tokenizer")], arguments.tasks),
        "merge": ([merge], 1),
    }
    job = None
    for name, (pipeline, tasks) in jobs.items():
        options = {"tasks": tasks, "logging_dir": str(work / "logs" / name), "depends": job}
        if arguments.partition:
            resources = {"partition": arguments.partition, "time": "2:00:00", "mem_per_cpu_gb": 16}
            job = SlurmPipelineExecutor(pipeline, job_name=name, **resources, **options)
        else:
            job = LocalPipelineExecutor(pipeline, workers=min(tasks, 2), **options)
    job.run()


if __name__ == "__main__":
    main()
