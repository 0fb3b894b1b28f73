"""The viewer, in a browser, against the maps as nibabel reads them."""

import base64
import io
import re
from itertools import product

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from browser import opened, settle
from matplotlib.colors import to_rgb
from PIL import Image
from playwright.sync_api import expect
from skimage.measure import block_reduce

from howsure.report import budget, packing

SHAPE = (32, 40)
TRUE, PREDICTED = (0x38, 0xB6, 0xFF), (255, 255, 255)


def as_radiologists_see(path, page):
    """The slice that the page names, with the front at the top and the right on the left."""
    number = int(re.search(r"\d+", page.inner_text("#place"))[0])
    return nib.as_closest_canonical(nib.load(path)).get_fdata()[::-1, ::-1, number - 1].T


def pixels(page, panel):
    address = page.locator(f"#{panel}").evaluate("canvas => canvas.toDataURL()")
    image = Image.open(io.BytesIO(base64.b64decode(address.partition(",")[2])))
    return np.asarray(image.convert("RGB")).astype(int)


def at_voxels(picture):
    y, x = ((np.arange(SHAPE[i]) + 0.5) * picture.shape[i] / SHAPE[i] for i in (0, 1))
    return picture[np.ix_(y.astype(int), x.astype(int))]


def values(page, panel):
    """Each voxel's value, read off the picture with the page's own colour bar."""
    centres = at_voxels(pixels(page, panel))
    bar = page.locator("#steps i").evaluate_all("steps => steps.map(step => step.dataset.colour)")
    matches = (centres[:, :, None] == np.rint(255 * np.array([*map(to_rgb, bar)]))).all(-1)
    assert (matches.any(-1) | (np.ptp(centres, axis=-1) < 4)).all()  # else grey, as the scan
    return (matches.argmax(-1) + 1) * matches.any(-1) * float(page.inner_text("#top")) / len(bar)


def show(page, subject):
    page.get_by_role("button", name=subject, exact=True).first.click()
    settle(page)


def assert_shows(page, panel, expected):
    assert expected.max() > 0
    half_a_step = float(page.inner_text("#top")) / 30
    np.testing.assert_allclose(values(page, panel), expected, atol=1.001 * half_a_step)


@pytest.mark.parametrize("subject", ["007", "NA", "unlabelled"])
def test_pixels_are_the_maps_however_the_scan_is_stored(finished, browser, subject):
    with opened(browser, finished.page) as page:
        show(page, subject)
        page.uncheck("#contours")
        for region, measure, case in list(product((0, 1), repeat=3))[::3]:
            name, folder = ("entropy", "mutual_information")[measure], ("drop", "move")[case]
            page.select_option("#region", index=region)
            page.select_option("#measure", index=measure)
            page.locator("#cases label").nth(case).click()
            settle(page)
            for panel, file in {
                "case": f"maps/{subject}/{folder}/{name}",
                "median": f"stability/{subject}/{name}_median",
                "iqr": f"stability/{subject}/{name}_iqr",
            }.items():
                expected = as_radiologists_see(finished.results / f"{file}.nii.gz", page)[region]
                assert_shows(page, panel, expected)


def test_the_lesion_is_on_the_side_marked_left_in_true_proportions_with_its_contours(
    finished, browser
):
    def extent(mask):
        return np.array([np.flatnonzero(mask.any(axis))[[0, -1]] + (0, 1) for axis in (1, 0)])

    with opened(browser, finished.page) as page:
        show(page, "NA")
        page.select_option("#region", index=0)
        settle(page)
        picture, frame = pixels(page, "scan"), page.locator("#scan").bounding_box()
        assert frame["height"] / frame["width"] == pytest.approx(32 * 1.5 / 40, abs=0.01)
        letter = page.locator(".panel").first.get_by_text("L", exact=True).bounding_box()
        assert letter["x"] > frame["x"] + frame["width"] / 2
        scale = (np.array(SHAPE) / picture.shape[:2])[:, None]
        label = as_radiologists_see(finished.folder / "NA_label.nii", page) > 0
        plain = as_radiologists_see(finished.results / "predictions/NA.nii.gz", page)[0] > 0.5
        assert extent(label).tolist() == [[6, 15], [22, 33]]
        for colour, mask in ((TRUE, label), (PREDICTED, plain)):
            line = (picture == colour).all(-1)
            np.testing.assert_allclose(extent(line) * scale, extent(mask), atol=0.3)
        ct = as_radiologists_see(finished.folder / "NA_ct.nii", page).clip(-160)
        assert np.corrcoef(at_voxels(picture)[..., 0].ravel(), ct.ravel())[0, 1] > 0.98

        show(page, "unlabelled")
        assert not (pixels(page, "scan") == TRUE).all(-1).any()
        assert not page.is_visible("#true-key")


def test_keys_and_the_wheel_move_through_slices_cases_and_subjects(finished, browser):
    with opened(browser, finished.page) as page:

        def after(control, key, shown):
            page.press(control, key)
            settle(page)
            return page.inner_text(shown)

        assert after("#slice", "Home", "#place") == "Slice 1 of 12"
        assert after("#slice", "End", "#place") == "Slice 12 of 12"
        page.hover("#median")
        page.mouse.wheel(0, 100)
        page.wait_for_selector("#place:text('Slice 11 of 12')")
        before = page.inner_text("#case-title")
        assert {before, after("#cases :checked", "ArrowRight", "#case-title")} == {"drop", "move"}
        assert after("#next", "Enter", "#subject :checked").startswith("2.")
        whole = (pixels(page, "case").std(-1) > 20).mean()
        after("#zoom", "Space", "#place")
        assert (pixels(page, "case").std(-1) > 20).mean() > 2 * whole


def test_the_controls_agree_with_the_picture_after_back(finished, browser):
    with opened(browser, finished.page) as page:
        page.select_option("#subject", index=1)
        page.select_option("#measure", index=1)
        page.goto("about:blank")
        page.go_back()
        settle(page)
        verdict, unit = page.inner_text("#verdict"), page.inner_text("#unit")
        page.dispatch_event("#subject", "input", {"bubbles": True})
        settle(page)
        assert (page.inner_text("#verdict"), page.inner_text("#unit")) == (verdict, unit)


def test_the_read_out_follows_the_slice_under_a_still_pointer(finished, browser):
    with opened(browser, finished.page) as page:
        page.locator(".panel canvas").nth(1).hover()
        read_out = page.locator(".panel .value").nth(1)
        expect(read_out).to_contain_text("≈")
        read_out.evaluate("element => element.textContent = 'stale'")
        page.dispatch_event("#slice", "input", {"bubbles": True})
        expect(read_out).to_contain_text("≈")


def test_a_thousand_subjects_keep_to_the_size_and_the_neediest_get_a_viewer(copy, browser):
    rows = copy.table("tables/subjects").query("subject == 'NA'")
    dice = np.random.default_rng(0).permutation(1000) / 1000
    many = pd.concat([rows.assign(subject=f"s{d}", expected_dice=d, light="red") for d in dice])
    many.to_csv(copy.results / "tables/subjects.tsv", sep="\t", index=False)
    for value in dice:
        (copy.results / f"viewer/s{value}.zip").symlink_to("NA.zip")
    copy.rebuild(megabytes=2.2)
    assert 2.0e6 < copy.page.stat().st_size <= 2.2e6
    with opened(browser, copy.page) as page:
        options = page.locator("#subject option").all_text_contents()
        assert options == [f"{n + 1}. s{n / 1000} (red)" for n in range(budget.MOST_VIEWERS)]
        note = page.inner_text("#viewer-note")
        assert "100 of 1,000 subjects most in need" in note
        assert "averaged over up to 2 × 2 voxels" in note
        assert f"{int(page.get_attribute('#slice', 'max')) + 1} axial slices" in note
        page.uncheck("#contours")
        page.select_option("#region", index=0)
        settle(page)
        median = as_radiologists_see(copy.results / "stability/NA/entropy_median.nii.gz", page)[0]
        assert_shows(page, "median", np.kron(block_reduce(median, 2, np.mean), np.ones((2, 2))))


def test_maps_too_wide_to_keep_are_averaged_and_stay_in_place(copy, browser, monkeypatch):
    monkeypatch.setattr(packing, "_WIDEST", 16)
    monkeypatch.chdir(copy.folder)
    subject = {"scans": ["NA_ct.nii"], "volumes": 1, "channels": [0], "label": None}
    files = ["maps/NA/drop/{}", "maps/NA/move/{}", "stability/NA/{}_median", "stability/NA/{}_iqr"]
    study, plain = copy.config["segmentation"], "results/predictions/NA.nii.gz"
    maps = {m: [f"results/{file.format(m)}.nii.gz" for file in files] for m in study["measures"]}
    packing.pack_subject(
        subject, ["ct"], [0], study["labels"], plain, maps, "results/viewer/NA.zip"
    )
    copy.rebuild()
    with opened(browser, copy.page) as page:
        show(page, "NA")
        page.uncheck("#contours")
        page.select_option("#region", index=0)
        settle(page)
        median = as_radiologists_see(maps["entropy"][2], page)[0]
        means = block_reduce(median, (2, 3), np.nanmean, cval=np.nan)
        assert_shows(page, "median", np.kron(means, np.ones((2, 3)))[:, : SHAPE[1]])
        assert "2 × 3 voxels" in page.inner_text("#viewer-note")
