import logging
import traceback

import nibabel as nib
import numpy as np
import pydicom
import pytest
from pydicom import Dataset, uid

from howsure.errors import InputError
from howsure.radiomics import dicom
from howsure.radiomics.features import Extraction
from howsure.radiomics.lesions import check_pair, features_of, read_lesion, source_files

# A scan whose axes run along DICOM's x, y and z, with a box-shaped lesion off its centre.
SPACING, ORIGIN = np.array([0.8, 1.25, 3]), np.array([-20, 11.5, -100])
IMAGE = np.random.default_rng(0).integers(-200, 400, (20, 16, 8))
MASK = np.zeros(IMAGE.shape, np.uint8)
MASK[2:11, 5:13, 1:5] = 1
FRAME, SERIES = "1.2.3.4", "1.2.3.5"
PRIVATE = {"PatientName": "Secret^Sam", "PatientID": "secret-7", "PatientBirthDate": "19570304"}


def dataset(**fields):
    made = Dataset()
    made.update(fields)
    return made


def save(path, kind, **fields):
    made = dataset(SOPClassUID=kind, SOPInstanceUID=uid.generate_uid(), **PRIVATE, **fields)
    made.save_as(path, implicit_vr=True, enforce_file_format=True)
    return path


def edit(path, **fields):
    changed = pydicom.dcmread(path)
    changed.update(fields)
    changed.save_as(path)


def write_series(folder, signs=(1, 1), order=range(8), heights=None):
    """`signs` reverse x and y. Slice `order[n]` goes to the file n.dcm, with a scale of its own."""
    folder.mkdir()
    for n, k in enumerate(order):
        corner = [(size - 1) * (sign < 0) for size, sign in zip(IMAGE.shape, signs, strict=False)]
        position = ORIGIN + SPACING * [*corner, k if heights is None else heights[k]]
        stored = (IMAGE[:: signs[0], :: signs[1], k].T + 1024) * 2 ** (k % 2)
        save(
            folder / f"{n}.dcm",
            uid.CTImageStorage,
            SeriesInstanceUID=SERIES,
            FrameOfReferenceUID=FRAME,
            InstanceNumber=n,
            ImagePositionPatient=position.round(4).tolist(),
            ImageOrientationPatient=[signs[0], 0, 0, 0, signs[1], 0],
            PixelSpacing=[SPACING[1], SPACING[0]],
            Rows=16,
            Columns=20,
            SamplesPerPixel=1,
            PhotometricInterpretation="MONOCHROME2",
            BitsAllocated=16,
            BitsStored=16,
            PixelRepresentation=0,
            RescaleIntercept=-1024,
            RescaleSlope=0.5 ** (k % 2),
            PixelData=stored.astype("<u2").tobytes(),
        )
    return folder


def boxes(x=(1.5, 10.5), y=(4.5, 12.5), slices=range(1, 5)):
    """A rectangle on each slice, in voxel indices."""
    return [[(x[0], y[0], k), (x[1], y[0], k), (x[1], y[1], k), (x[0], y[1], k)] for k in slices]


def write_structures(path, frame=FRAME, **structures):
    def contour(points):
        return dataset(
            ContourGeometricType="CLOSED_PLANAR" if len(points) > 1 else "POINT",
            ContourData=(ORIGIN + SPACING * points).round(4).ravel().tolist(),
            # As in real exports, this UID is that of no slice.
            ContourImageSequence=[dataset(ReferencedSOPInstanceUID="1.2.9")],
        )

    numbered = list(enumerate((structures or {"GTV": boxes()}).items(), 5))
    return save(
        path,
        uid.RTStructureSetStorage,
        StructureSetROISequence=[
            dataset(ROINumber=n, ROIName=name, ReferencedFrameOfReferenceUID=frame)
            for n, (name, _) in numbered
        ],
        ROIContourSequence=[
            dataset(ReferencedROINumber=n, ContourSequence=list(map(contour, contours)))
            for n, (_, contours) in reversed(numbered)
        ],
    )


@pytest.fixture
def series(tmp_path):
    return write_series(tmp_path / "ct")


@pytest.fixture
def rs(tmp_path):
    return tmp_path / "rs.dcm"


@pytest.fixture
def twins(tmp_path):
    affine = np.diag([-1, -1, 1, 1]) @ nib.affines.from_matvec(np.diag(SPACING), ORIGIN)
    paths = tmp_path / "image.nii", tmp_path / "mask.nii"
    for path, voxels in zip(paths, (IMAGE, MASK), strict=True):
        nib.save(nib.Nifti1Image(voxels.astype(np.int16), affine), path)
    return paths


def assert_lesion(lesion, mask=MASK):
    box = tuple(slice(i, i + n) for i, n in zip(lesion.start, lesion.mask.shape, strict=True))
    assert lesion.mask.sum() == mask.sum()
    np.testing.assert_array_equal(lesion.mask, mask[box])
    np.testing.assert_array_equal(lesion.image, IMAGE[box])
    np.testing.assert_allclose(np.abs(lesion.axes), np.diag(SPACING), atol=1e-5)


@pytest.mark.parametrize(
    ("signs", "order"),
    [
        ((1, 1), range(8)),
        ((1, 1), [3, 7, 0, 5, 1, 6, 2, 4]),
        ((-1, -1), range(8)),
        ((-1, 1), range(7, -1, -1)),
        ((1, -1), range(7, -1, -1)),
    ],
    ids=["supine", "shuffled", "prone", "feet first", "prone and feet first"],
)
def test_any_order_or_posture_gives_the_same_lesion_in_the_same_place(
    tmp_path, rs, twins, signs, order
):
    series = write_series(tmp_path / "ct", signs, order)
    assert_lesion(read_lesion(series, write_structures(rs)))
    assert_lesion(read_lesion(series, twins[1]))  # the NIfTI mask checks the millimetres


def test_an_rtstruct_also_fits_a_nifti_image(twins, rs):
    check_pair(twins[0], write_structures(rs))
    assert_lesion(read_lesion(twins[0], rs))


KEYHOLE = [(1.5, 4.5), (10.5, 4.5), (10.5, 12.5), (1.5, 12.5), (1.5, 4.5)]
KEYHOLE += [(4.5, 7.5), (4.5, 9.5), (7.5, 9.5), (7.5, 7.5), (4.5, 7.5)]


@pytest.mark.parametrize(
    "contours",
    [
        boxes((4.5, 7.5), (7.5, 9.5)) + boxes(),
        boxes((2, 10), (5, 12)) + boxes((4, 8), (7, 10)),
        [[(x, y, k) for x, y in KEYHOLE] for k in range(1, 5)],
    ],
    ids=["nested", "through voxel centres", "keyhole"],
)
def test_a_ring_keeps_its_hole(series, rs, contours):
    ring = MASK.copy()
    ring[5:8, 8:10] = 0
    assert_lesion(read_lesion(series, write_structures(rs, GTV=contours)), ring)


def test_a_contour_stored_twice_is_not_its_own_hole(series, rs):
    assert_lesion(read_lesion(series, write_structures(rs, GTV=boxes() + boxes(slices=[2]))))


def test_the_contour_is_chosen_by_name(series, rs):
    write_structures(rs, Body=boxes((-0.5, 19.5), (-0.5, 15.5), range(8)), GTV=boxes())
    assert_lesion(read_lesion(series, rs, "gtv"))
    assert_lesion(read_lesion(series, rs, "Body"), np.ones_like(MASK))
    with pytest.raises(InputError, match=r"has 2 structures\. Set `contour` to .*'Body', 'GTV'"):
        read_lesion(series, rs)
    with pytest.raises(InputError, match=r"no structures named 'CTV'.*'Body', 'GTV'"):
        read_lesion(series, rs, "CTV")


def test_other_files_in_the_folder_are_passed_over(series):
    (series / "notes.txt").write_text("exported on Monday")
    save(series / "dose.dcm", uid.RTDoseStorage, NumberOfFrames=9, ImagePositionPatient=[0, 0, 0])
    save(series / "scout", uid.CTImageStorage, ImageType=["LOCALIZER"], NumberOfFrames=2)
    write_structures(series / "rs.dcm")
    assert_lesion(read_lesion(series, series))


def test_an_rtstruct_without_the_preamble_is_read(series, rs):
    rs.write_bytes(write_structures(rs).read_bytes()[132:])
    assert_lesion(read_lesion(series, rs))


def test_only_the_lesions_slices_are_decoded(series, rs):
    edit(series / "7.dcm", PixelData=b"00")
    assert_lesion(read_lesion(series, write_structures(rs)))


def test_compressed_slices_are_decoded(series, rs):
    for path in series.iterdir():
        packed = pydicom.dcmread(path)
        packed.compress(uid.RLELossless)
        packed.save_as(path)
    assert_lesion(read_lesion(series, write_structures(rs)))


def test_a_tilted_gantry_gives_a_sheared_grid(series):
    for k in range(8):
        edit(series / f"{k}.dcm", ImagePositionPatient=[0, k, 3 * k])
    assert dicom.read_series(series, source_files(series)).grid.affine[:3, 2].tolist() == [0, -1, 3]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"order": [0, 1, 2, 4, 5, 6]}, r"missing between 2\.dcm at -94 mm and 3\.dcm at -88 mm"),
        ({"order": [0, 1, 2, 3, 4, 2]}, r"doubled: 2\.dcm at -94 mm and 5\.dcm at -94 mm"),
        ({"heights": [0, 1, 2, 3.3, 4, 5, 6, 7]}, r"unevenly spaced: 3\.dcm at -90\.1 mm"),
        ({"order": [1]}, "only one DICOM slice"),
        ({"order": []}, "no DICOM slices"),
    ],
)
def test_a_broken_stack_is_refused_saying_where(tmp_path, rs, options, message):
    with pytest.raises(InputError, match=message):
        read_lesion(write_series(tmp_path / "ct", **options), write_structures(rs))


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"SeriesInstanceUID": "1.2.8"}, r"several series \(0\.dcm and 3\.dcm\)"),
        ({"PixelSpacing": [1, 1]}, r"0\.dcm and 3\.dcm differ"),
        ({"PixelSpacing": [0, 0]}, "no size"),
        ({"NumberOfFrames": 2}, "multi-frame"),
        ({"PixelData": b"00"}, r"3\.dcm: is unreadable"),
    ],
)
def test_a_slice_that_does_not_belong_is_named(series, rs, fields, message):
    edit(series / "3.dcm", **fields)
    with pytest.raises(InputError, match=message):
        read_lesion(series, write_structures(rs))


@pytest.mark.parametrize(
    ("contours", "message"),
    [
        (boxes(slices=range(6, 9)), "z = -76 mm lies outside the image, by 3 mm"),
        (boxes(x=(5, 24)), "z = -97 mm lies outside the image, by 4 mm"),
        (boxes(slices=[1.5, 2.5]), r"z = -95\.5 mm lies on no slice .* 1\.5 mm off"),
        (boxes(slices=[1, 3, 5]), "skip slices"),
        (boxes(slices=[2]), "in one slice"),
        (boxes((1.2, 1.4)), "is empty"),
        ([[(3, 3, 3)]], "no closed contours"),
    ],
)
def test_contours_that_do_not_fit_are_refused_saying_where(series, rs, contours, message):
    with pytest.raises(InputError, match=rf"rs\.dcm: .*{message}"):
        features_of(series, write_structures(rs, GTV=contours), Extraction())


def test_another_scans_contours_are_refused(series, rs):
    with pytest.raises(InputError, match="drawn on another scan"):
        read_lesion(series, write_structures(rs, frame="1.2.7"))


def test_a_single_slice_is_neither_an_image_nor_a_mask(series, rs):
    with pytest.raises(InputError, match="give the series' folder"):
        read_lesion(series / "0.dcm", write_structures(rs))
    with pytest.raises(InputError, match="or a DICOM RTSTRUCT"):
        read_lesion(series, series / "0.dcm")


@pytest.mark.parametrize("target", ["ct/2.dcm", "rs.dcm"])
def test_damage_anywhere_shows_no_patient_field(tmp_path, series, rs, recwarn, caplog, target):
    write_structures(rs)
    caplog.set_level(logging.WARNING)
    path, shown = tmp_path / target, []
    content = path.read_bytes()
    for at in range(132, min(len(content), 1000), 12):  # spills the name into every other field
        path.write_bytes(content[:at] + b"Secret^Sam" + content[at + 10 :])
        try:
            shown.append(str(features_of(series, rs, Extraction())))
        except InputError as error:
            shown += traceback.format_exception(error)
    text = " ".join([*shown, caplog.text, *(str(warning.message) for warning in recwarn)])
    assert "unreadable" in text
    assert not any(private in text.lower() for private in ("secret", "19570304"))


@pytest.mark.parametrize("patient", ["STS_002", "STS_003"])
def test_real_patients_give_their_nifti_twins_features(shared, patient):
    folder, twin = (shared / "data/sarcoma" / kind / patient for kind in ("dicom", "nifti"))
    found = features_of(folder / "image", folder / "mask/RS.dcm", Extraction(), "GTV_Mass_CT")
    expected = features_of(twin / "CT_image.nii.gz", twin / "CT_mask.nii.gz", Extraction())
    assert found == pytest.approx(expected, rel=1e-6)


def set_contour_type(path, index, name):
    structures = pydicom.dcmread(path)
    structures.ROIContourSequence[0].ContourSequence[index].ContourGeometricType = name
    structures.save_as(path)


@pytest.mark.filterwarnings("ignore:The value length")  # the type is not the standard's
def test_interpolated_contours_are_filled_and_an_open_one_is_refused(series, rs):
    set_contour_type(write_structures(rs), 1, "INTERPOLATED_PLANAR")
    assert_lesion(read_lesion(series, rs))
    set_contour_type(rs, 1, "OPEN_PLANAR")
    with pytest.raises(InputError, match="contours that are open"):
        read_lesion(series, rs)


def test_crossing_contours_are_united_unless_their_type_is_xor(series, rs):
    write_structures(rs, GTV=boxes(x=(1.5, 7.5)) + boxes(x=(4.5, 10.5)))
    assert_lesion(read_lesion(series, rs))
    set_contour_type(rs, 0, "CLOSEDPLANAR_XOR")
    without_overlap = MASK.copy()
    without_overlap[5:8] = 0
    assert_lesion(read_lesion(series, rs), without_overlap)


def test_a_contour_repeated_from_another_first_point_counts_once(series, rs):
    write_structures(rs, GTV=[*boxes(), np.roll(boxes()[1], 1, axis=0)[::-1]])
    assert_lesion(read_lesion(series, rs))


@pytest.mark.parametrize("implicit_vr", [True, False])
def test_slices_without_a_preamble_are_read_beside_a_segmentation(series, rs, implicit_vr):
    for path in list(series.iterdir()):
        bare = Dataset(pydicom.dcmread(path))
        path.unlink()
        bare.save_as(path.with_suffix(""), implicit_vr=implicit_vr, little_endian=True)
    save(series / "seg.dcm", uid.SegmentationStorage, NumberOfFrames=4)
    assert_lesion(read_lesion(series, write_structures(rs)))
