from pathlib import Path

import numpy as np
import pytest
import torch
import yaml
from small_models import (  # noqa: F401
    head,
    planned,
    predicted,
    sampler,
    scratch,
    step,
    write_bundle,
    write_sheet,
)

from howsure.errors import InputError
from howsure.files import read_json, write_json
from howsure.segmentation.models.folders import recognise

pytestmark = pytest.mark.filterwarnings("ignore:::monai", "ignore::DeprecationWarning")

BUNDLE = {"folder": "bundle"}
BRATS = ["T1c", "T1", "T2", "FLAIR"], ["Tumor core", "Whole tumor", "Enhancing tumor"]
NORMALISE = step("NormalizeIntensityd", nonzero=True, channel_wise=True)
OBLONG = np.array([[0, -1.5, 0, 9], [1, 0, 0, -4], [0, 0, 2, 1], [0, 0, 0, 1]])
MARKS = "$__import__('pathlib').Path('mark').touch()"


def by_monai(net, files):
    """The probabilities that MONAI's own parser, transforms and inversion give."""
    from monai.bundle import ConfigParser
    from monai.transforms import Compose, Invertd

    parser = ConfigParser()
    parser.read_config("bundle/configs/inference.json")
    before, inferer, after = map(
        parser.get_parsed_content, ["preprocessing", "inferer", "postprocessing"]
    )
    data = before({"image": files})
    with torch.no_grad():
        data["pred"] = inferer(data["image"][None], net)[0]
    spatial = Compose(before.transforms[2:])  # MONAI would undo the normalisation too
    return Invertd("pred", spatial, "image", nearest_interp=False)(after(data))["pred"].numpy()


@pytest.mark.parametrize(
    "spatial",
    [
        [step("CastToTyped", dtype="$torch.float32")],
        [step("Orientationd", axcodes="RAS"), step("Spacingd", pixdim=[1.3, 1.3, 1.3])],
        [step("Spacingd", pixdim=[2, 1, 1]), step("Orientationd", axcodes="SAR")],
        [step("CropForegroundd", source_key="image"), step("DivisiblePadd", k=8)],
        [step("Resized", spatial_size=[16, 32, 8], mode="trilinear")],
    ],
)
def test_a_bundle_gives_monais_probabilities_with_channels_matched_by_name(spatial):
    write_sheet(head(), affine=OBLONG)
    net = write_bundle(*BRATS, [NORMALISE, *spatial])
    theirs = by_monai(net, [f"a_{name}.nii" for name in ("t1ce", "t1", "t2", "flair")])
    study = planned(BUNDLE)
    assert recognise(Path("bundle")) == "bundle"
    assert list(study.regions) == ["whole", "core", "enhancing"]
    np.testing.assert_allclose(predicted(study), theirs[[1, 0, 2]], atol=2e-4)


def test_a_ct_bundle_names_the_modality_and_the_regions_of_unlabelled_scans():
    write_sheet(head(1) - 300, ["ct"])
    scale = step("ScaleIntensityRanged", a_min=-57, a_max=164, b_min=0, b_max=1, clip=True)
    net = write_bundle(["image"], ["background", "spleen", "liver"], [scale], "softmax", "CT")
    study = planned(BUNDLE)
    assert study.regions == {"spleen": [1], "liver": [2]}
    assert study.model.settings["ct"] == [0]
    np.testing.assert_allclose(predicted(study), by_monai(net, "a_ct.nii")[1:], atol=1e-4)
    assert sampler(study).sample({"name": "d", "dropout": 0.4}, 2, 0, "a")["variance"].max() > 0


def test_a_config_in_yaml_is_the_same_model():
    write_sheet(head())
    write_bundle(*BRATS, [NORMALISE, step("ScaleIntensityd", _disabled_=True)])
    before, path = planned(BUNDLE).model.digest, Path("bundle/configs/inference.json")
    write_bundle(*BRATS, [{**NORMALISE, "_target_": "monai.transforms.NormalizeIntensityD"}])
    path.with_suffix(".yaml").write_text(yaml.safe_dump(read_json(path)))
    path.unlink()
    assert planned(BUNDLE).model.digest == before
    write_bundle(*BRATS, [NORMALISE], side=32)
    assert planned(BUNDLE).model.digest != before


@pytest.mark.parametrize(
    "changes",
    [
        {"side": MARKS},
        {"network": MARKS},
        {"network_def": {"_target_": "pathlib.Path.touch", "self": "mark"}},
        {"inferer": {"_target_": "SlidingWindowInferer", "roi_size": {"_target_": "os.getpid"}}},
        {"transforms": [step("Lambdad", func="$lambda x: x")]},
        {"transforms": [step("SaveImaged")]},
    ],
)
def test_code_in_a_part_that_is_needed_is_refused(changes):
    write_sheet(head())
    write_bundle(*BRATS, **changes)
    with pytest.raises(InputError, match=r"would run code.*trust_code"):
        planned(BUNDLE)
    assert not Path("mark").exists()


def test_code_elsewhere_in_the_config_is_not_run():
    write_sheet(head())
    Path("marker.py").write_text("open('mark', 'w').close()")
    needs = {**NORMALISE, "_requires_": MARKS}
    write_bundle(*BRATS, [needs], imports=["$import marker"], initialize=[MARKS], device=MARKS)
    assert predicted(planned(BUNDLE)).shape == (3, 20, 24, 14)
    assert not Path("mark").exists()


def test_a_trusted_bundle_runs_its_own_code_which_is_part_of_its_digest():
    write_sheet(head())
    write_bundle(*BRATS, [NORMALISE])
    expected, trusted = predicted(planned(BUNDLE)), {**BUNDLE, "trust_code": True}
    mine = step("scripts.steps.Mine", nonzero="$1 > 0", channel_wise=True)
    write_bundle(*BRATS, [mine], side="$2 ** 4")
    (script := Path("bundle/scripts/steps.py")).parent.mkdir()
    script.write_text("from monai.transforms import NormalizeIntensityd as Mine\n")
    study = planned(trusted)
    np.testing.assert_array_equal(predicted(study), expected)
    script.write_text("from monai.transforms import ScaleIntensityd as Mine\n")
    assert planned(trusted).model.digest != study.model.digest


def test_what_a_bundle_does_not_say_is_asked_for():
    write_sheet(head())
    write_bundle(*BRATS, postprocessing=[])
    write_json("bundle/configs/metadata.json", {})
    model = dict(BUNDLE)
    answers = {"activation": "sigmoid", "outputs": BRATS[1], "inputs": BRATS[0]}
    for key, answer in answers.items():
        with pytest.raises(InputError, match=f"segmentation.model.{key}"):
            planned(model)
        model[key] = answer
    assert planned(model).settings["modalities"] == ["t1ce", "t1", "t2", "flair"]


def test_broken_bundles_get_a_message():
    write_sheet(head())
    write_bundle(*BRATS, side="@side")
    with pytest.raises(InputError, match="circle"):
        planned(BUNDLE)
    write_bundle(*BRATS, [step("Spacingd")])
    with pytest.raises(InputError, match=r"the bundle bundle: TypeError.*pixdim"):
        predicted(planned(BUNDLE))
    Path("bundle/configs/inference.json").write_text("{")
    with pytest.raises(InputError, match="damaged or incomplete"):
        planned(BUNDLE)
