"""From a folder of documents to answering a query.

    python examples/search.py notes/ "How do I load a module?"

The first run distills a static model on the documents, and embeds them. Later runs only search.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path

import numpy as np

import hf_ext

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("documents")
parser.add_argument("query")
parser.add_argument("--teacher", default="sentence-transformers/all-MiniLM-L6-v2")
parser.add_argument("--minutes", type=float, default=5)
parser.add_argument("--work", type=Path, help="for the model and the vectors [default: DOCUMENTS-search]")
arguments = parser.parse_args()
work = arguments.work or Path(f"{Path(arguments.documents).resolve()}-search")
model, index = work / "model", work / "index"

if not (model / "model.safetensors").exists():
    _, report = hf_ext.distill(arguments.teacher, arguments.documents, model, minutes=arguments.minutes)
    print(report, end="\n\n")
if not (index / "vectors.npy").exists():
    subprocess.run(
        [sys.executable, "-m", "hf_ext", "embed", model, arguments.documents, "-o", index], check=True
    )

query = hf_ext.TextEmbedding.from_pretrained(model).encode(arguments.query)
scores = np.load(index / "vectors.npy", mmap_mode="r") @ query
chunks = (index / "chunks.jsonl").read_text("utf-8").splitlines()
for row in np.argsort(-scores)[:3]:
    chunk = json.loads(chunks[row])
    print(f"\n{scores[row]:.2f}  {chunk['file']}, from character {chunk['start']:,}\n{chunk['text'].strip()}")
