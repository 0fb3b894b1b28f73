import base64
import hashlib
import json
import re
import zlib

import pytest
import torch
from browser import opened
from playwright.sync_api import expect

from howsure.report import plan
from howsure.report.patients import patients
from howsure.report.sources import read_result


def with_its_pages(path):
    """The report's text, and that of the patients' pages inside it."""
    text = path.read_text()
    packed = re.findall(r'id="pages-\w+">([^<]*)', text)
    return text + "".join(zlib.decompress(base64.b64decode(part)).decode() for part in packed)


def column(table, number):
    return table.locator(f"td:nth-child({number})").all_text_contents()


def test_the_page_has_the_findings_and_every_figure_with_a_caption(finished, browser):
    with opened(browser, finished.page) as page:
        top = page.inner_text("#findings")
        lines = (finished.results / "findings.txt").read_text().splitlines()
        assert len(lines) > 10
        assert all(line in top for line in lines)
        assert "contains images of the scans" in top
        assert "synthetic" not in page.inner_text("body").lower()
        widths = page.locator("figure img").evaluate_all("all => all.map(i => i.naturalWidth)")
        assert len(widths) == len(list(finished.results.glob("figures/*.png")))
        assert min(widths) > 500
        assert min(map(len, page.locator("figcaption").all_inner_texts())) > 100
        figure = page.locator("#Stability figure").first
        figure.locator("select").select_option("Mutual information, centre")
        assert "Mutual information, centre" in figure.locator("img:visible").get_attribute("alt")


def test_the_policy_forbids_requests_and_a_narrow_window_needs_no_sideways_scrolling(
    finished, browser
):
    with opened(browser, finished.page, viewport={"width": 360, "height": 700}) as page:
        policy = page.get_attribute("[http-equiv=Content-Security-Policy]", "content")
        assert policy.startswith("default-src 'none';")
        assert not re.search(r"https?:|\*|'self'|script-src[^;]*unsafe", policy)
        assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_a_heading_sorts_by_number_both_ways_with_empty_cells_last(finished, browser):
    risks = finished.table("radiomics/predictions")["probability"]
    expected = [f"{risk:.1%}" for risk in risks.dropna().sort_values()]
    with opened(browser, finished.page) as page:
        table = page.locator("#Radiomics table").first
        for order in (expected, expected[::-1]):
            table.get_by_role("button", name="Risk").press("Enter")
            assert column(table, 4) == [*order, ""]
        table.get_by_role("button", name="Light").click()
        lights = [light for light in ("red", "amber", "green", "") if light in column(table, 2)]
        assert list(dict.fromkeys(column(table, 2))) == lights


def test_names_stay_text_and_each_opens_its_own_page(finished, browser):
    with opened(browser, finished.page) as page:
        sheet = page.frame_locator("#patient iframe")
        for section, names in {
            "Radiomics": ["</script><img src=x onerror=alert(1)>", "=1+1", "007", "p4"],
            "Contours": ["NA"],
        }.items():
            for name in names:
                page.locator(f"#{section}").get_by_role("button", name=name, exact=True).click()
                expect(sheet.locator("h1")).to_have_text(f"Patient {name}")
                expect(sheet.locator("image[href^='data:image/png']")).to_have_count(
                    int(name != "007")  # whose mask is empty
                )
                page.keyboard.press("Escape")


def test_printing_with_a_patient_open_gives_that_patients_sheet_alone(finished, browser):
    with opened(browser, finished.page) as page:
        page.locator("#Radiomics").get_by_role("button", name="p4", exact=True).click()
        expect(page.frame_locator("#patient iframe").locator("h1")).to_have_text("Patient p4")
        page.emulate_media(media="print")
        expect(page.locator("#patient iframe")).to_be_visible()
        expect(page.locator("#Radiomics")).to_be_hidden()
        assert len(re.findall(rb"/Type\s*/Page\b", page.pdf(format="A4"))) == 1


def test_no_absolute_path_gets_in(finished):
    assert "secret folder" in finished.config["radiomics"]["data"]
    text = with_its_pages(finished.page) + (finished.results / "findings.txt").read_text()
    assert "9.nii: the mask is empty" in text
    assert not re.search(r"secret|Ann Lee|pytest-", text)


def test_the_methods_state_the_settings_and_the_versions_that_made_the_maps(copy):
    sidecar = copy.results / "maps/NA/move/mean.json"
    about = json.loads(sidecar.read_text())
    about["versions"]["torch"] = "1.2.3"
    sidecar.write_text(json.dumps(about))
    copy.rebuild()
    text = copy.page.read_text().partition('id="methods-text"')[2].partition("</div>")[0]
    for part in (
        hashlib.sha256((copy.folder / "weights.pt").read_bytes()).hexdigest(),
        "seed was 5",
        "12 samples of 3 test subjects",
        "drop: dropout 0.1; move: affine (degrees 7, translation 2)",
        "preprocess (clip [-200, 400])",
        "factory network.py:make",
        f"torch 1.2.3 or {torch.__version__}",
        "perturbed 3 times",
        "[1] Whitbread",
        "[2] van Daalen",
    ):
        assert part in text


def test_without_images_nothing_drawn_from_a_scan_is_left(copy, browser):
    assert "non-scaling-stroke" in with_its_pages(copy.page)  # of a lesion's outlines
    copy.rebuild({"report": {"images": False}}, figures=True)
    assert "non-scaling-stroke" not in with_its_pages(copy.page)
    assert 'id="subject-' not in copy.page.read_text()
    others = [p for p in copy.results.glob("figures/*.png") if not p.name.startswith("maps_")]
    with opened(browser, copy.page) as page:
        assert page.locator("img, canvas").count() == len(others)
        assert "contains no image of a scan" in page.inner_text("#contents")


def test_radiomics_alone_has_no_part_on_segmentation(copy, browser):
    del copy.config["segmentation"]
    assert "subject" not in copy.rebuild(figures=True)
    with opened(browser, copy.page) as page:
        assert page.locator("nav div a").all_inner_texts() == ["Findings", "Radiomics", "Methods"]
        assert "[1] van Daalen" in page.inner_text("#methods-text")
        assert "contains outlines of lesions" in page.inner_text("#contents")


@pytest.mark.parametrize(("limit", "share"), [(None, 0.99), (10, 1)])
def test_patients_pages_keep_to_their_size_and_limit_with_new_patients_first(copy, limit, share):
    rows = read_result(copy.results / "radiomics/predictions.tsv")
    size = share * len(patients(rows, copy.results, "radiomics", None, True, 1e9).packed)
    listed = patients(rows, copy.results, "radiomics", limit, True, size)
    assert len(listed.packed) <= size
    assert listed.pages == limit if limit else 4 < listed.pages < len(rows)
    assert [row[2].text for row in listed.table.rows[:5]] == ["new"] * 4 + ["test"]


def test_snakemakes_own_report_has_the_same_captions_and_no_path(copy):
    copy.howsure("--report", "snakemake.html")
    text = (copy.folder / "snakemake.html").read_text()
    results = json.loads(re.search(r'id="results">\s*var results = (.*);', text)[1])
    assert len(results) == len(list(copy.results.glob("figures/*.png"))) + 1
    caption = results["results/figures/review.png"]["caption"]
    assert (plan.CAPTIONS / "review.rst").read_text().splitlines()[0] in caption
    assert not re.search(r"secret folder|pytest-", text)
    assert str(plan.CAPTIONS.parent) not in text


def test_a_change_to_the_report_reruns_nothing_else(copy):
    assert "Nothing to be done" in copy.howsure("report", "-n")
    copy.config["report"] = {"images": False}
    waiting = re.findall(r"^(\w+) +\d+$", copy.howsure("report", "-n"), re.M)
    assert set(waiting) == {"write_report", "report", "total"}


def test_one_unlabelled_subject_in_the_one_case_of_an_ensemble(copy, browser):
    (copy.folder / "sheet.csv").write_text("subject,ct\nonly,NA_ct.nii\n")
    study = copy.config["segmentation"]
    study |= {"data": "sheet.csv", "measures": ["entropy"], "contours": {"model": None}}
    study |= {"cases": [{"name": "both", "ensemble": True}], "labels": {"centre": [2]}}
    study["model"] |= {"weights": ["weights.pt", "other.pt"], "outputs": ["lesion", "centre"]}
    del copy.config["radiomics"]
    copy.howsure()
    with opened(browser, copy.page) as page:
        findings = page.inner_text("#findings")
        for part in (
            "With one case",
            "only 1 test subject",
            "The expected Dice is not calibrated",
            "No case is",
        ):
            assert part in findings
        assert not re.search(r"\b(nan|None|inf)\b", page.inner_text("body"))
        assert "an ensemble of 2 networks" in page.inner_text("#methods-text")
        assert page.inner_text("#case-title") == "both"
