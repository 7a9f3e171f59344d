import datasets
import pytest

from hf_ext.corpus.documents import read_documents

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def fill(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def test_links_are_followed_but_not_in_circles(tmp_path):
    fill(tmp_path, {"corpus/a.txt": "a", "elsewhere/b.txt": "b", "c.txt": "c"})
    (tmp_path / "corpus" / "b").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "corpus" / "c.txt").symlink_to("../c.txt")
    (tmp_path / "elsewhere" / "back").symlink_to(tmp_path / "corpus")
    assert list(read_documents(tmp_path / "corpus")) == ["a", "b", "c"]


@pytest.mark.parametrize("target", ["gone", "link"])
def test_a_broken_link_is_an_error_before_anything_is_read(tmp_path, target):
    (fill(tmp_path, {"a.txt": "a"}) / "link").symlink_to(target)
    for source in (tmp_path, [str(tmp_path / "link")]):
        with pytest.raises(FileNotFoundError, match=f"link: a link to {target}"):
            read_documents(source)


def test_a_saved_dataset_gives_its_rows_once_and_nothing_else(tmp_path):
    datasets.Dataset.from_dict({"text": ["a", "b"]}).save_to_disk(tmp_path)
    datasets.load_from_disk(tmp_path).map(lambda row: {"size": len(row["text"])})
    assert any(tmp_path.glob("cache-*.arrow"))
    assert list(read_documents(fill(tmp_path, {"README.md": "A card", "_SUCCESS": ""}))) == ["a", "b"]


def test_a_readme_among_other_prose_is_read(tmp_path):
    assert list(read_documents(fill(tmp_path, {"README.md": "a", "guide.md": "b"}))) == ["a", "b"]


@pytest.mark.parametrize(
    ("read", "left_out"),
    [
        (["data/train-0.csv", "data/train-1.csv"], ["data/test-0.csv"]),
        (["training/a.txt"], ["testing/a.txt", "eval/train_prompts.txt"]),
        (["wiki.train.txt"], ["wiki.valid.txt", "val2017.txt"]),
        (["train.txt"], ["extra.txt"]),
        (["a.txt", "b.txt"], ["test.txt"]),
    ],
)
def test_of_a_folder_with_splits_only_the_train_split_is_read(tmp_path, read, left_out):
    fill(tmp_path, {name: "text\n" * name.endswith("csv") + name for name in [*read, *left_out]})
    fill(tmp_path, {"README.md": "A card", "load.py": "import datasets"})
    with pytest.warns(UserWarning, match="only its train split is read"):
        assert list(read_documents(tmp_path)) == read


@pytest.mark.parametrize(
    "names",
    [
        ["blood-test.txt", "notes.txt", "train-times.txt"],
        ["__init__.py", "test_a.py", "train.py"],
        ["test.txt"],
    ],
)
def test_documents_are_not_mistaken_for_splits(tmp_path, names):
    fill(tmp_path, {name: name for name in names})
    assert list(read_documents(tmp_path)) == names


def test_what_datasets_and_pyarrow_pass_over_is_not_read(tmp_path):
    beside = dict.fromkeys(
        ("config.json", "_delta_log/0.json", "_committed_1", "_tmp/a.csv", "load.py"), "{}"
    )
    fill(tmp_path, beside | {"a.csv": "text\na"})
    assert list(read_documents(tmp_path)) == ["a"]
