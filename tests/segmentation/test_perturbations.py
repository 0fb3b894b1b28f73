from dataclasses import replace

import numpy as np
import pytest
import torch
import torchio as tio
from nibabel.affines import apply_affine, from_matvec
from scipy.ndimage import binary_erosion, gaussian_filter
from scipy.spatial.transform import Rotation

from howsure import settings
from howsure.errors import InputError
from howsure.images.grids import Grid
from howsure.segmentation.atlas import Atlas
from howsure.segmentation.models.model import Head, Network
from howsure.segmentation.perturbations.artefacts import BiasField, Gamma, Ghosting, Noise
from howsure.segmentation.perturbations.cases import Perturbation, draw, generators
from howsure.segmentation.perturbations.checks import case_problems
from howsure.segmentation.perturbations.geometry import affine_matrix, move_back, view_of
from howsure.segmentation.sampling import Sampler
from howsure.segmentation.scans import Scan

TILT = Rotation.from_euler("xz", [12, -8], degrees=True).as_matrix()
ANISOTROPIC = Grid((23, 18, 15), from_matvec(np.diag([-1.5, -2, 2.75]), [30, -9, 14]))
GRIDS = {
    "LPS": ANISOTROPIC,
    "PIR": ANISOTROPIC.turned("PIR"),
    "oblique": Grid((16, 21, 17), from_matvec(TILT @ np.diag([2, -1.25, 2.5]), [5, 40, -7])),
}
on_each_grid = pytest.mark.parametrize("grid", GRIDS.values(), ids=GRIDS)
PAPER = {case["name"]: case for case in settings.complete()["segmentation"]["cases"]}


def head(grid, everywhere=False):
    """Two smooth modalities in an off-centre ball."""
    rng = np.random.default_rng(0)
    places = np.moveaxis(np.indices(grid.shape), 0, -1) / grid.shape
    inside = np.linalg.norm(places - [0.45, 0.55, 0.4], axis=-1) < (9 if everywhere else 0.3)
    texture = 1 + 4 * gaussian_filter(rng.normal(size=(2, *grid.shape)), (0, 2, 2, 2))
    scans = torch.tensor(texture * inside * [[[[100]]], [[[40]]]], dtype=torch.float32)
    return Scan(scans, torch.from_numpy(inside), grid)


def whole(scan):
    return view_of(scan, None, (0, 1, 2))


def by_torchio(transform, scan):
    subject = tio.Subject(
        scans=tio.ScalarImage(tensor=scan.intensities, affine=scan.grid.affine),
        foreground=tio.LabelMap(tensor=scan.foreground[None].byte(), affine=scan.grid.affine),
    )
    changed = transform(subject)
    return changed["scans"].data.float(), changed["foreground"].data[0].bool()


def assert_close(ours, theirs, atol=2e-3):
    np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=atol)


def affines(rng, grid):
    drawn = rng.uniform(0.8, 1.2, 3), rng.uniform(-45, 45, 3), rng.uniform(-5, 5, 3)
    return affine_matrix(grid, *drawn), tio.Affine(*(tuple(part) for part in drawn))


def drawn(case, grid, samples=1):
    return [draw(case, grid, rng) for rng in generators(0, "subject", "case", samples)]


@on_each_grid
@pytest.mark.parametrize("everywhere", [False, True])
def test_affine_is_torchios(grid, everywhere):
    scan, rng = head(grid, everywhere), np.random.default_rng(1)
    for _ in range(3):
        move, transform = affines(rng, grid)
        view, (scans, foreground) = view_of(scan, move, (0, 1, 2)), by_torchio(transform, scan)
        assert_close(view.intensities, scans)
        assert torch.equal(view.foreground, foreground)


@on_each_grid
def test_ghosting_is_torchios_and_keeps_the_mean(grid):
    scan = head(grid)
    for axis in range(3):
        for ghosts in (1, 2, 3, 4, 5, 6, 40):
            ours = Ghosting(ghosts, 0.6, axis)(whole(scan))
            assert_close(ours, by_torchio(tio.Ghosting(ghosts, axis, 0.6, None), scan)[0])
            assert_close(ours.mean((1, 2, 3)), scan.intensities.mean((1, 2, 3)), atol=0)


@on_each_grid
@pytest.mark.parametrize(("order", "terms"), [(0, 1), (3, 20), (4, 35)])
def test_bias_field_is_torchios(grid, order, terms):
    scan, coefficients = head(grid, True), np.random.default_rng(2).uniform(-0.8, 0.8, terms)
    theirs = by_torchio(tio.BiasField(coefficients.tolist(), order), scan)[0]
    assert_close(BiasField(coefficients, order)(whole(scan)), theirs)


@on_each_grid
def test_combined_is_torchios_affine_then_ghosting_then_bias_field(grid):
    scan, rng = head(grid), np.random.default_rng(3)
    (move, affine), coefficients = affines(rng, grid), rng.uniform(-0.8, 0.8, 20)
    view = Perturbation(move, (Ghosting(3, 0.5, 1), BiasField(coefficients, 3))).apply(scan)
    steps = [affine, tio.Ghosting(3, 1, 0.5, None), tio.BiasField(coefficients.tolist(), 3)]
    scans, foreground = by_torchio(tio.Compose(steps), scan)
    assert_close(view.pasted(view.intensities * view.foreground), scans * foreground)


def test_the_papers_cases_draw_from_the_papers_ranges():
    samples = drawn(PAPER["combined_high"], ANISOTROPIC, 300)
    ghosts, fields = zip(*(sample.artefacts for sample in samples), strict=True)
    assert {(g.num_ghosts, g.axis) for g in ghosts} == {(n, 1) for n in range(2, 7)}
    world = [ANISOTROPIC.affine @ s.move @ np.linalg.inv(ANISOTROPIC.affine) for s in samples]
    scales = np.linalg.norm(np.array(world)[:, :3, :3], axis=2)
    turns = Rotation.from_matrix(np.array(world)[:, :3, :3] / scales[..., None])
    for values, ends in [
        ([g.intensity for g in ghosts], (0.25, 0.75)),
        ([f.coefficients for f in fields], (-0.8, 0.8)),
        (scales, (0.8, 1.2)),
        (turns.as_euler("ZXY", degrees=True), (-45, 45)),
    ]:
        np.testing.assert_allclose([np.min(values), np.max(values)], ends, rtol=0.03)


@on_each_grid
def test_there_and_back_again_restores_a_ramp_and_misses_what_left_the_view(grid):
    places, rng = np.moveaxis(np.indices(grid.shape), 0, -1), np.random.default_rng(4)
    ramp = torch.tensor(places @ [1.0, -2, 3], dtype=torch.float32)[None]
    scan = Scan(ramp, torch.ones(grid.shape, dtype=torch.bool), grid)
    for _ in range(5):
        move = affines(rng, grid)[0]
        view = view_of(scan, move, (0, 1, 2))
        back, seen = move_back(Atlas(view.intensities), move, view.box)
        went = apply_affine(move, places)
        np.testing.assert_array_equal(
            seen, ((went >= -0.5) & (went <= np.add(grid.shape, -0.5))).all(-1)
        )
        clear = binary_erosion(seen, np.ones((3, 3, 3)), iterations=3)
        assert clear.any()
        assert_close(back[0][clear], ramp[0][clear])


@on_each_grid
@pytest.mark.parametrize(
    "case",
    [
        *(PAPER[name] for name in ("affine_high", "ghosting_high", "bias_high", "combined_high")),
        {"flip": {"axes": [0, 1, 2]}, "gamma": {"log_gamma": 0.5}, "noise": {"std": 0.5}},
        {"affine": {"translation": 60}, "gamma": {"log_gamma": 0.5}, "noise": {"std": 0.5}},
    ],
)
def test_working_in_the_box_gives_the_whole_grids_result(grid, case):
    scan = head(grid)
    for perturbation in drawn(case, grid, 6):
        boxed, full = perturbation.apply(scan), view_of(scan, perturbation.move, (0, 1, 2))
        for artefact in perturbation.artefacts:
            full = replace(full, intensities=artefact(full))
        assert boxed.foreground.numel() < full.foreground.numel()
        assert torch.equal(boxed.pasted(boxed.foreground), full.foreground)
        inside = boxed.pasted(boxed.intensities * boxed.foreground)
        assert_close(inside, full.intensities * full.foreground)


@on_each_grid
@pytest.mark.parametrize("axes", ["LR", ["AP", "SI"], [0, 2]])
def test_flips_are_torchios_whichever_way_the_axes_run(grid, axes):
    scan = head(grid)
    view = drawn({"flip": {"axes": axes, "probability": 1}}, grid)[0].apply(scan)
    flip = tio.Flip(tuple(axes) if isinstance(axes, list) else (axes,))
    scans, foreground = by_torchio(flip, scan)
    assert_close(view.pasted(view.intensities), scans, atol=0.01)  # of up to 1,000
    assert torch.equal(view.pasted(view.foreground), foreground)


def test_each_axis_is_flipped_half_of_the_time():
    samples = drawn({"flip": {"axes": ["LR", "SI"]}}, ANISOTROPIC, 400)
    flipped = [np.diag(s.move)[:3] < 0 if s else [False] * 3 for s in samples]
    np.testing.assert_allclose(np.mean(flipped, 0), [0.5, 0, 0.5], atol=0.07)


def test_gamma_is_torchios_up_to_scale_and_keeps_a_cts_range():
    scan = head(ANISOTROPIC)
    ours, theirs = Gamma(1.4)(whole(scan)), by_torchio(tio.Gamma(1.4), scan)[0]
    peaks = scan.intensities.amax((1, 2, 3), keepdim=True)
    assert_close(ours, theirs / theirs.amax((1, 2, 3), keepdim=True) * peaks)
    ct = torch.tensor([-1000.0, 0, 1000]).reshape(1, 3, 1, 1)
    scan = Scan(ct, torch.ones(3, 1, 1, dtype=torch.bool), Grid((3, 1, 1), np.eye(4)))
    assert_close(Gamma(2)(whole(scan)).ravel(), [-1000, -500, 1000])


def test_noise_is_a_share_of_each_modalitys_spread_and_stays_in_the_foreground():
    scan = head(ANISOTROPIC)
    noise = Noise(0.3, seed=5)(whole(scan)) - scan.intensities
    inside = noise[:, scan.foreground]
    shares = inside.std(1) / scan.intensities[:, scan.foreground].std(1)
    np.testing.assert_allclose(shares, 0.3, rtol=0.1)
    assert abs(np.corrcoef(inside)[0, 1]) < 0.15
    assert not noise[:, ~scan.foreground].any()


@on_each_grid
@pytest.mark.parametrize(
    "named",
    [
        {"name": "RandomMotion", "degrees": 5, "num_transforms": 2},
        {"name": "RandomAnisotropy", "downsampling": [2, 3]},
        {"name": "RandomAffine", "scales": 0.2, "degrees": [0, 0, 0, 0, -40, 40], "translation": 3},
        {"name": "RandomAffine", "isotropic": True, "p": 0.5},
        {"name": "RandomFlip", "axes": ["LR", "AP"]},
    ],
)
def test_a_transform_by_name_is_torchios_with_a_seed_from_the_case(grid, named):
    scan, arguments = head(grid), {k: tuple(v) if type(v) is list else v for k, v in named.items()}
    transform = getattr(tio, arguments.pop("name"))(**arguments)
    for rng, perturbation in zip(
        generators(0, "subject", "case", 3), drawn({"torchio": named}, grid, 3), strict=True
    ):
        state = torch.get_rng_state()
        view = perturbation.apply(scan)
        assert torch.equal(state, torch.get_rng_state())
        torch.manual_seed(int(rng.integers(2**63)))
        scans, foreground = by_torchio(transform, scan)
        assert torch.equal(view.pasted(view.foreground), foreground)
        assert_close(view.pasted(view.intensities * view.foreground), scans * foreground)
    assert torch.equal(scan.intensities, head(grid).intensities)


@pytest.mark.parametrize(
    ("named", "words"),
    [
        *(
            ({"name": name}, f"{name} changes the geometry in a way that cannot be undone")
            for name in ("RandomElasticDeformation", "RandomSwap", "CropOrPad", "Resample")
        ),
        ({"name": "randommotion"}, "did you mean RandomMotion?"),
        ({"name": "Compose"}, "does not perturb a scan"),
        ({"name": "HistogramStandardization"}, "could run code"),
        ({"name": "RandomBlur", "sigma": 1}, "cannot be given `sigma`, only std, p"),
        ({"name": "RandomBlur", "exclude": ["scans"]}, "cannot be given `exclude`"),
        ({"name": "RandomBlur", "std": -1}, "RandomBlur: "),
        ({"name": "RandomFlip", "axes": "xy", "p": 0.01}, "RandomFlip: "),
        ({"name": "RandomAffine", "center": "origin"}, "cannot be given `center`"),
        ([{"name": "RandomBlur"}, {"name": "RandomFlip"}], "list RandomFlip before RandomBlur"),
    ],
)
def test_an_unfit_transform_is_refused_when_the_study_is_planned(named, words):
    (problem,) = case_problems([{"name": "mine", "torchio": named}])
    assert problem.startswith("config: case `mine`: ")
    assert words in problem


def test_the_usual_intensity_transforms_pass_with_their_defaults():
    kinds = "Motion Ghosting Spike BiasField Blur Noise Gamma Anisotropy"
    named = [{"name": f"Random{kind}"} for kind in kinds.split()]
    assert not case_problems([{"name": "all", "torchio": named}])


def test_a_transform_that_fails_on_the_scan_is_an_input_error():
    scan = head(ANISOTROPIC)
    with pytest.raises(InputError, match="Gamma gave NaN, infinity"):
        drawn({"torchio": {"name": "Gamma", "gamma": 30}}, scan.grid)[0].apply(scan)


def cases_of_strength(s):
    return [
        {"affine": {"scales": 0.2 * s, "degrees": 20 * s, "translation": 5 * s}},
        {"ghosting": {"intensity": s}},
        {"bias_field": {"coefficients": 0.5 * s}},
        {"gamma": {"log_gamma": s}},
        {"noise": {"std": s}},
        {"torchio": {"name": "RandomNoise", "std": 10 * s}},
        {"torchio": {"name": "RandomMotion", "degrees": 10 * s, "translation": 5 * s}},
        {"torchio": {"name": "RandomSpike", "intensity": s}},
    ]


def sampler(weight, bias=0.0):
    """Of a network that sees each voxel alone."""
    net, scan = torch.nn.Conv3d(2, 1, 1), head(ANISOTROPIC)
    torch.nn.init.constant_(net.weight, weight)
    torch.nn.init.constant_(net.bias, bias)
    return Sampler(Network([net], Head.one_for_each(1)), scan.intensities.numpy(), scan.grid)


def maps(of, case):
    return of.sample({"name": "case", **case}, 4, 0, "subject")


@pytest.mark.parametrize("index", range(len(cases_of_strength(1))))
def test_uncertainty_goes_to_0_with_the_strength(index):
    model = sampler(1)
    strong, weak, none = (
        float(maps(model, cases_of_strength(s)[index])["variance"].max()) for s in (1, 1e-3, 0)
    )
    assert strong > 1e-6
    assert weak < 1e-2 * strong
    assert none < 1e-10


def test_only_geometry_is_undone_so_a_constant_model_stays_sure_out_to_the_corners():
    model = sampler(0, np.log(3))
    for case in [*cases_of_strength(1), {"flip": {}}, PAPER["combined_high"]]:
        made = maps(model, case)
        assert_close(made["mean"], 0.75, atol=0)
        assert made["variance"].max() < 1e-12
        assert not made["entropy"].any()


def test_flips_are_undone_so_a_voxelwise_model_does_not_notice_them():
    model = sampler(1)
    made = maps(model, {"flip": {"axes": [0, 1, 2]}})
    assert_close(made["mean"], model.plain, atol=1e-4)
    assert (made.count == 4).all()
