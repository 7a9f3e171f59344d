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


def test_a_folder_of_several_splits_is_reported(tmp_path):
    fill(tmp_path, {f"data/{split}-0.csv": f"text\n{split}" for split in ("train", "test")})
    with pytest.warns(UserWarning, match=r"all of its splits are read \(test, train\)"):
        assert list(read_documents(tmp_path)) == ["test", "train"]
    (tmp_path / "data" / "test-0.csv").rename(tmp_path / "data" / "train-1.csv")
    assert list(read_documents(tmp_path)) == ["train", "test"]
