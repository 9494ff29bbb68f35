import pytest

from gemanrestore.files.batches import plan_batch


def create_empty_files(directory, *names):
    for name in names:
        (directory / name).parent.mkdir(exist_ok=True)
        (directory / name).touch()


def test_plan_batch_gives_distinct_outputs(tmp_path):
    create_empty_files(
        tmp_path, "a/x.png", "a/x.jpg", "a/x-2.png", "a/.hidden.png", "a/notes.md", "b/X.PNG"
    )
    plan = plan_batch([tmp_path / "a", tmp_path / "b", tmp_path / "a/x.png"], tmp_path / "out")
    assert {source.name: target.name for source, target in plan.items()} == {
        "x-2.png": "x-2.png",
        "x.jpg": "x.png",
        "x.png": "x-3.png",
        "X.PNG": "X-4.PNG",
    }


@pytest.mark.parametrize(
    ("source", "directory", "message"),
    [
        ("a", "a", "is also an input"),
        ("a", "out.png", "requires an output directory"),
        ("b", "out", "no image"),
    ],
)
def test_plan_batch_rejects_invalid_paths(tmp_path, source, directory, message):
    create_empty_files(tmp_path, "a/x.png", "b/notes.md")
    with pytest.raises(ValueError, match=message):
        plan_batch([tmp_path / source], tmp_path / directory)
