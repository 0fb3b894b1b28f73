"""The segmentation study, through the command that users type."""

import os
import shutil
import subprocess
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest
import torch
import yaml
from scipy.special import entr
from sklearn.decomposition import PCA
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.preprocessing import scale
from small_study import (
    CASES,
    FIGURE,
    HOWSURE,
    NAMES,
    SUBJECT,
    TABLE,
    configure,
    lay_out,
    run,
    table,
    voxels,
    waiting,
    weights,
)

import howsure
from howsure.segmentation.data import phantoms


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("a study's folder")
    lay_out(folder, 2)
    run(folder)
    return folder


@pytest.fixture
def study(finished, tmp_path):
    """A copy to change."""
    return shutil.copytree(finished, tmp_path / "moved")


@pytest.mark.parametrize("measure", ["entropy", "variance"])
def test_the_tables_follow_from_the_maps_by_numpy(finished, measure):
    def stack(name):
        return np.array(
            [voxels(finished, f"results/maps/{SUBJECT}/{c}/{name}")[..., 1] for c in NAMES]
        )

    maps, entropy = stack(measure), stack("entropy")
    inside = maps[:, np.median(entropy, 0) > 0]
    where = {"subject": SUBJECT, "region": "core", "measure": measure}
    levels = [values[uncertain > 0].mean() for values, uncertain in zip(maps, entropy, strict=True)]
    for name, column, wanted in (
        ("correlation", "r", np.corrcoef(inside).ravel()),
        ("pca", "explained", PCA().fit(scale(inside.T)).explained_variance_ratio_),
        ("levels", "level", levels),
    ):
        np.testing.assert_allclose(table(finished, name, **where)[column], wanted, atol=1e-5)
    q1, median, q3 = np.quantile(maps, [0.25, 0.5, 0.75], axis=0)
    for name, wanted in (("median", median), ("iqr", q3 - q1)):
        found = voxels(finished, f"results/stability/{SUBJECT}/{measure}_{name}")[..., 1]
        np.testing.assert_allclose(found, wanted, atol=5e-5)

    truth = np.isin(voxels(finished, f"data/{SUBJECT}/{SUBJECT}_seg"), [1, 4])
    brain = voxels(finished, f"data/{SUBJECT}/{SUBJECT}_t1") > 0
    plain = voxels(finished, f"results/predictions/{SUBJECT}")[..., 1] > 0.5
    dice = table(finished, "dice", subject=SUBJECT, region="core", case="plain")["dice"].item()
    assert dice == pytest.approx(2 * (plain & truth).sum() / (plain.sum() + truth.sum()), abs=1e-5)
    row = table(finished, "usefulness", **where, case="drop")
    for column, metric in (("auroc", roc_auc_score), ("auprc", average_precision_score)):
        assert row[column].item() == pytest.approx(
            metric((plain != truth)[brain], maps[0][brain]), abs=1e-5
        )


def test_a_region_that_is_never_predicted_has_missing_correlations_that_are_counted(finished):
    assert table(finished, "correlation", region="enhancing")["r"].isna().all()
    assert set(table(finished, "correlation_mean", region="enhancing")["missing"]) == {2}
    assert set(table(finished, "dice", region="enhancing")["dice"]) == {0}


def test_the_recommendation_admits_too_few_subjects_and_runs_as_a_config(study):
    text = (study / "results/recommendation.yaml").read_text()
    assert "Too few subjects" in text
    advised = yaml.safe_load(text)["segmentation"]
    assert all(case in CASES for case in advised["cases"])
    configure(study, **advised)
    assert waiting(study, "maps")["sample"] == 2 * len(advised["cases"])
    assert "green" not in set(table(study, "subjects")["light"])


def test_maps_are_exported_in_qu_brats_format(study):
    run(study, "results/qu_brats/move/variance")
    variance = voxels(study, f"results/maps/{SUBJECT}/move/variance")[..., 1]
    found = voxels(study, f"results/qu_brats/move/variance/{SUBJECT}_unc_core")
    np.testing.assert_allclose(found, 100 * variance / variance.max(), atol=0.501)
    assert set(np.unique(voxels(study, f"results/qu_brats/move/variance/{SUBJECT}"))) == {0, 1, 2}


def test_moving_the_folder_or_touching_the_inputs_reruns_nothing(study):
    for path in [*study.glob("data/*/*"), study / "weights.pt", study / "network.py"]:
        path.touch()
    assert waiting(study) == {}


def test_changing_the_cases_samples_only_those_and_keeps_the_others_numbers(study):
    kept = study / f"results/maps/{SUBJECT}/bias/entropy.nii.gz"
    written, before = kept.stat().st_mtime_ns, table(study, "levels", case="bias")
    configure(study, cases=[{"name": "new", "dropout": 0.1}, CASES[2], CASES[0] | {"dropout": 0.3}])
    assert waiting(study)["sample"] == 4
    run(study, TABLE)
    assert kept.stat().st_mtime_ns == written
    assert set(table(study, "correlation")["case_a"]) == {"new", "bias", "drop"}
    np.testing.assert_array_equal(table(study, "levels", case="bias")["level"], before["level"])


def test_a_deleted_figure_alone_is_redrawn(study):
    (study / FIGURE).unlink()
    assert waiting(study) == {"draw_statistics": 1, "write_report": 1}


def test_a_figure_drawn_on_request_is_kept_up_to_date(study):
    run(
        study,
        f"results/figures/maps_{SUBJECT}_whole_variance.png",
        f"results/figures/correlation_{SUBJECT}_core_variance.pdf",
    )
    configure(study, seed=1)
    jobs = waiting(study)
    assert (jobs["draw_maps"], jobs["draw_subject_correlation"], jobs["sample"]) == (3, 1, 6)
    assert "predict" not in jobs


def replace_backdated(path, write):
    write(path)
    os.utime(path, (0, 0))


def test_new_weights_scans_or_labels_rerun_what_they_affect_even_if_backdated(study):
    def zero_one_voxel(path):
        image = nib.load(path)
        data = np.asarray(image.dataobj).copy()
        data[tuple(np.argwhere(data)[0])] = 0
        nib.Nifti1Image(data, image.affine).to_filename(path)

    replace_backdated(study / f"data/{SUBJECT}/{SUBJECT}_seg.nii.gz", zero_one_voxel)
    jobs = waiting(study)
    assert (jobs.get("sample"), jobs["summarise"], jobs["draw_maps"]) == (None, 1, 1)
    replace_backdated(study / f"data/{SUBJECT}/{SUBJECT}_t2.nii.gz", zero_one_voxel)
    assert waiting(study)["sample"] == 3
    replace_backdated(study / "weights.pt", lambda path: torch.save(weights(1.2), path))
    assert waiting(study)["sample"] == 6


def test_new_code_reruns_only_what_it_decides(study, tmp_path):
    package = shutil.copytree(Path(howsure.__file__).parent, tmp_path / "src/howsure")
    for name in ("config", "workflow", "profiles", "envs"):
        shutil.copytree(Path(__file__).parents[2] / name, tmp_path / name)
    shutil.copy(Path(__file__).parents[2] / "Snakefile", tmp_path)
    options = {"env": os.environ | {"PYTHONPATH": str(package.parent)}}

    def edit(name, old, new):
        (package / name).write_text((package / name).read_text().replace(old, new))

    edit("plotting.py", '"font.size": 8', '"font.size": 9')
    assert {rule.partition("_")[0] for rule in waiting(study, **options)} == {"draw", "write"}
    edit("segmentation/moments.py", "BINS = 10", "BINS = 20")
    assert waiting(study, **options)["sample"] == 6


def test_deleting_snakemakes_records_keeps_right_maps_and_no_stale_ones(study):
    shutil.rmtree(study / ".snakemake")
    configure(study, cases=[*CASES[:2], CASES[2] | {"bias_field": {"coefficients": 0.1}}])
    assert waiting(study)["sample"] == 2


def test_one_unlabelled_subject_and_two_cases_make_a_study(tmp_path):
    lay_out(tmp_path, 1)
    (tmp_path / f"data/{SUBJECT}/{SUBJECT}_seg.nii.gz").unlink()
    configure(
        tmp_path, cases=CASES[:2], labels={"lesion": [1], "b": [2], "c": [4]}, measures=["entropy"]
    )
    run(tmp_path)
    r = table(tmp_path, "correlation", region="lesion", case_a="drop", case_b="move")["r"].item()
    explained = table(tmp_path, "pca", region="lesion")["explained"]
    np.testing.assert_allclose(explained, [(1 + abs(r)) / 2, (1 - abs(r)) / 2], atol=1e-5)
    assert table(tmp_path, "dice").empty
    assert table(tmp_path, "subjects")["expected_dice"].between(0, 1).all()
    assert (tmp_path / f"results/figures/maps_{SUBJECT}_lesion_entropy.pdf").exists()


def test_every_problem_is_listed_before_any_work(tmp_path):
    lay_out(tmp_path, 3)
    one, two, three = phantoms.listing(tmp_path / "data", 3)
    one.scans[2].unlink()
    two.scans[0].write_bytes(two.scans[0].read_bytes()[:5000])
    nib.Nifti1Image(np.full(phantoms.SHAPE, 7, "u1"), phantoms.AFFINE).to_filename(three.label)
    message = run(tmp_path, fails=True)
    for part in (
        "synthetic_01: has no t2",
        f"{two.scans[0].name}: is",
        f"{three.label.name}: has label 7",
    ):
        assert part in message
    assert "Traceback" not in message
    assert not (tmp_path / "results").exists()


def test_results_restored_from_a_copy_are_not_taken_for_current(study):
    shutil.copytree(study / "results", study / "backup")
    configure(study, seed=1)
    target = f"results/maps/{SUBJECT}/drop/predictive_entropy.nii.gz"
    run(study, target)
    mean = voxels(study, f"results/maps/{SUBJECT}/drop/mean")
    np.testing.assert_allclose(
        nib.load(study / target).get_fdata(), entr(mean) + entr(1 - mean), atol=1e-5
    )
    assert waiting(study)["sample"] == 5
    shutil.rmtree(study / "results")
    (study / "backup").rename(study / "results")
    assert waiting(study)["sample"] == 6


def test_the_demo_does_not_overwrite_a_real_study(study):
    before = (study / TABLE).read_bytes()
    done = subprocess.run([HOWSURE, "run", TABLE], cwd=study, capture_output=True, text=True)
    assert done.returncode
    assert "holds a real study" in done.stderr
    assert (study / TABLE).read_bytes() == before


def test_figures_of_a_removed_subject_are_set_aside(study):
    shutil.rmtree(study / "data" / SUBJECT)
    run(study, "results/tables/split.tsv")
    assert not list(study.glob(f"results/figures/*{SUBJECT}*"))
    assert len(list(study.glob(f"results/outdated/figures/*{SUBJECT}*"))) == 2


def test_no_option_lets_maps_of_other_weights_pass_for_current(study):
    torch.save(weights(threshold=1), study / "weights.pt")
    assert "which --touch would hide" in run(study, "--touch", fails=True)
    confined = ["--force", "--allowed-rules", "tabulate"]
    assert "which --allowed-rules would hide" in run(study, TABLE, *confined, fails=True)
    assert waiting(study, "--rerun-triggers", "mtime")["sample"] == 2 * len(CASES)


def test_tables_follow_their_settings_with_only_the_mtime_trigger(study):
    configure(study, trust={"good_dice": 0.5})
    assert "review" in waiting(study, "--rerun-triggers", "mtime")


def test_delete_all_output_spares_another_study_and_keeps_trained_weights(study):
    trained = study / "results/model/weights.pt"
    trained.write_bytes(b"trained")
    command = [HOWSURE, "run", "--delete-all-output"]
    demo = subprocess.run(command, cwd=study, capture_output=True, text=True)
    assert "holds a real study" in demo.stderr
    assert trained.exists()
    run(study, "--delete-all-output")
    assert not (study / TABLE).exists()
    [kept] = study.glob("results/outdated/model/*/weights.pt")
    assert kept.read_bytes() == b"trained"
