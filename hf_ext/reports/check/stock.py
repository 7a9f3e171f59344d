"""Checks that stock transformers gives the same ids, honours our class, and has no logic that we lack."""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from hf_ext.engine.engine import Engine
from hf_ext.engine.options import EncodeOptions
from hf_ext.reports.check.result import Finding, NotApplicable
from hf_ext.reports.subject import Subject
from hf_ext.reports.wording import Sentence, advice, listed, prose, say
from hf_ext.spec.stages import steps
from hf_ext.storage import files
from hf_ext.storage.downloading import Place, find
from hf_ext.storage.settings import Folder
from hf_ext.storage.stock_classes import class_named, own_logic

# Each aims at a way in which pipelines differ. The first that shows a difference is the example.
_PROBES = (
    "Hello world",
    "row  7",
    "In 2024, 1234567 people paid $3.50.",
    " a leading space",
    "a trailing space ",
    "two  spaces,   three",
    "It's, WE'RE, don't",
    "camelCaseName snake_case_name (path/to/file)",
    "def f(x):\n\treturn x\n\n\n    # done.\r\n",
    "café cafe\u0301 ﬁ Ａ ² İ ß",
    "你好，世界。こんにちは",
    "שלום עולם مرحبا ٣٤ नमस्ते",
    "👋🏽 👩\u200d💻",
    "a\u00a0b\u200bc\x00d",
    "",
)


def stock_class(subject: Subject) -> list[Finding]:
    if not (place := subject.place()):
        raise NotApplicable("there is no folder to name a class")
    name = Folder(place).class_name()
    if not name or name in [kind.__name__ for kind in _kinds()]:
        return []
    if cls := class_named(name):
        if not (logic := own_logic(cls)):
            return []
        problem = say("Its class {} has logic of its own, which hf-ext lacks.", name)
        example = prose(f"It {logic}.")
    else:
        problem = say("Its class {} is not part of transformers, so it may have logic of its own.", name)
        example = say("hf-ext runs no code from a folder, and goes by {} alone.", files.TOKENIZER_FILE)
    remedy = advice(
        "Use `AutoTokenizer` for this model, above all in pipelines and processors. "
        "`hf_ext.override_auto_tokenizer` leaves a class with logic of its own as it is."
    )
    return [Finding("stock-class", "warning", problem, example, remedy, {"class": name})]


def _kinds() -> list[type]:
    from hf_ext.tokenizer.kinds import KINDS

    return list(KINDS.values())


def auto_tokenizer(subject: Subject) -> list[Finding]:
    if subject.given is None:
        if not (place := subject.place()):
            raise NotApplicable("AutoTokenizer does not load a bare file")
        return _compare(subject, place)
    with tempfile.TemporaryDirectory() as folder:
        subject.given.save_pretrained(folder)
        if config := subject.model_config():
            shutil.copyfile(config, Path(folder, config.name))
        return _compare(subject, find(folder))


def _compare(subject: Subject, place: Place) -> list[Finding]:
    engine = subject.engine
    config = place.file(files.CONFIG_FILE)
    saved = files.read_object(config).get("tokenizer_class") if config else None
    ours = saved in [kind.__name__ for kind in _kinds()]
    added = list(dict.fromkeys([*list(engine.added)[:8], *list(engine.added)[-8:]]))
    texts = [*_PROBES, *(form.format(token) for token in added for form in ("a{}b", "a {} b"))]
    seen = _observe(place, texts, ours)
    if "error" in seen:
        problem = say(
            "Stock {} cannot load it without running code from the repository, if at all.", "AutoTokenizer"
        )
        example = prose(" ".join(seen["error"].split())[:300])
        remedy = advice(
            "Load it with `hf_ext.load_tokenizer`, and save it again for those without the plugin."
        )
        return [Finding("auto-tokenizer", "warning", problem, example, remedy, seen)]

    findings = []
    answers = [(text, _ids(engine, text), ids) for text, ids in zip(texts, seen["ids"], strict=True)]
    differing = [{"text": text, "file": right, "stock": got} for text, right, got in answers if right != got]
    if differing:
        findings.append(_differs(engine, seen, differing))
    if ours and seen["plugin_class"] != saved:
        findings.append(_ignored(subject, str(saved), seen["plugin_class"]))
    return findings


def _observe(place: Place, texts: list[str], with_plugin: bool) -> dict[str, Any]:
    commit = place.options.get("revision")
    question = json.dumps(
        {"name": place.name, "revision": commit, "texts": texts, "with_plugin": with_plugin}
    )
    command = [sys.executable, "-P", str(Path(__file__).with_name("stock_process.py"))]
    done = subprocess.run(command, input=question.encode(), capture_output=True)
    if done.returncode:
        last_line = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        return {"error": f"exit status {done.returncode}: {last_line}"}
    return json.loads(done.stdout)


def _ids(engine: Engine, text: str) -> list[int] | None:
    try:
        return engine.encode((text,), EncodeOptions(missing_bytes="ignore"))[0]["input_ids"][0]
    except ValueError:
        return None


def _differs(engine: Engine, seen: dict[str, Any], differing: list[dict[str, Any]]) -> Finding:
    first = differing[0]
    opening = say(
        "Stock {} loads it as {}, which gives other ids than tokenizer.json.", "AutoTokenizer", seen["class"]
    )
    problem = listed([opening, *_changes(engine, seen.get("stages"))], " ")
    example = say(
        "{} is {} by the file, but {} by stock.", first["text"], str(first["file"]), str(first["stock"])
    )
    remedy = advice(
        "Load it with `hf_ext.load_tokenizer` or `PreTrainedTokenizerFast`: both follow the file. "
        "A model that was fine-tuned with the stock class needs its ids, which `hf_ext.from_stock` keeps."
    )
    return Finding(
        "auto-tokenizer", "warning", problem, example, remedy, {"class": seen["class"], "texts": differing}
    )


def _changes(engine: Engine, stock: dict[str, Any] | None) -> list[Sentence]:
    if stock is None:
        return []
    file, changes = json.loads(engine.stages.to_str()), []
    for stage in ("normalizer", "pre_tokenizer"):
        wanted, used = ({step["type"]: step for step in steps(spec, stage)} for spec in (file, stock))
        for kind in wanted | used:
            if wanted.get(kind) != used.get(kind):
                verb = "adds a" if kind not in wanted else "changes the" if kind in used else "drops the"
                changes.append(
                    say("It {} {} step of the {}.", prose(verb), kind, prose(stage.replace("_", "-")))
                )
    return changes


def _ignored(subject: Subject, saved: str, loaded: str) -> Finding:
    config = subject.model_config()
    model_type = str(files.read_object(config).get("model_type")) if config else "none"
    problem = say(
        "Beside a config.json of type {}, {} ignores the saved class {}.", model_type, "AutoTokenizer", saved
    )
    example = say("Even after {}, it returns a {}.", "import hf_ext", loaded)
    remedy = advice("Load it with `hf_ext.load_tokenizer`, or with the model by `hf_ext.load`.")
    return Finding("auto-tokenizer", "warning", problem, example, remedy, {"saved": saved, "class": loaded})
