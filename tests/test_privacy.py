import pytest

from howsure.privacy import short_names, without_folders


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("/home/ann/scans/a.nii: the mask is empty", "a.nii: the mask is empty"),
        ("/home/Ann Lee/my scans/a.nii: is empty", "a.nii: is empty"),
        (
            "/x/y/m.nii: is not on the grid of /x/z/i.nii: 3",
            "m.nii: is not on the grid of i.nii: 3",
        ),
        ("/x/a.nii and /y/b.nii", "a.nii and b.nii"),
        ("{'file': '/srv/été/net.py:make'}", "{'file': 'net.py:make'}"),
        ("~/data/brats/", "brats/"),
        (r"C:\Users\Ann Lee\a.nrrd", "a.nrrd"),
        (r"from \\server\share\a.nrrd", "from a.nrrd"),
        ("file:///home/ann/a.nii", "a.nii"),
    ],
)
def test_an_absolute_path_keeps_only_its_last_part(text, left):
    assert without_folders(text) == left


@pytest.mark.parametrize(
    "text", ["T1/T2/FLAIR", "scans/a/b.nii", "1 / 2 / 3", "spacing=1.0/1.0/1.0", "</b></i>", "N/A"]
)
def test_other_slashes_stay(text):
    assert without_folders(text) == text


def test_ids_that_are_paths_stay_different():
    ids = ["/home/ann/p1/ct.nii", "/home/ann/p2/ct.nii", "/home/ann/p1/ct.nii", "a/b"]
    assert short_names(ids) == ["p1/ct.nii", "p2/ct.nii", "p1/ct.nii", "a/b"]
    assert short_names(["/home/ann/p1/", "/home/ann/p2/"]) == ["p1", "p2"]
    assert short_names(["/home/ann/p1", "p1"]) == ["ann/p1", "p1"]
