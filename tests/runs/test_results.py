from howsure.runs.results import set_aside


def test_a_file_set_aside_again_does_not_replace_the_earlier_ones(tmp_path):
    for content in "abc":
        (tmp_path / "figure.png").write_text(content)
        set_aside([tmp_path / "figure.png"], tmp_path / "outdated")
    names = ["figure.png", "2/figure.png", "3/figure.png"]
    assert [(tmp_path / "outdated" / name).read_text() for name in names] == list("abc")
