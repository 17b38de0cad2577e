"""A picture's header is read before its pixels, whatever its format."""

import io

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from groundqa.dataset.leaks import alike_in
from groundqa.dataset.prompts import image_size
from groundqa.dataset.validation import validate
from groundqa.errors import FrameError, InputError
from groundqa.files.images import declared_size, decode_image, picture_size
from tests.api.test_costly_inputs import blank_png, bmp_claiming, jpeg_claiming
from tests.support.eval_datasets import add_measured_cases, frame_jpeg, write_dataset

ENCODED = {
    suffix: cv2.imencode(suffix, np.full((40, 64, 3), 99, np.uint8))[1].tobytes()
    for suffix in (".jpg", ".png", ".webp", ".bmp", ".tiff", ".ppm", ".jp2")
}


@pytest.mark.parametrize("suffix", ENCODED)
def test_each_format_has_its_size_read_and_still_decodes(suffix):
    assert picture_size(io.BytesIO(ENCODED[suffix])) == (64, 40)
    assert decode_image(ENCODED[suffix]).shape == (40, 64, 3)


def test_a_jpeg_with_stray_bytes_between_its_parts_still_decodes():
    jpeg = frame_jpeg(0)
    assert decode_image(jpeg.replace(b"\xff\xdb", b"\0\0\xff\xdb", 1)).shape == (24, 32, 3)


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(st.sampled_from(list(ENCODED)), st.integers(0, 200), st.binary(max_size=4), st.booleans())
def test_a_damaged_header_gives_a_size_nothing_or_a_refusal(suffix, at, noise, is_cut):
    content = ENCODED[suffix]
    try:
        size = picture_size(io.BytesIO(content[:at] + noise + content[at + 4 :] * (not is_cut)))
    except FrameError:
        return
    assert size is None or size[0] * size[1] <= 50_000_000


def test_a_png_inside_another_picture_does_not_stand_for_its_size():
    assert declared_size(jpeg_claiming(9000, blank_png(8))) == (9000, 9000)
    assert declared_size(bmp_claiming(9000)[:12] + blank_png(8)) is None
    assert declared_size(bytes(12) + blank_png(8)) == (8, 8)  # as compressedDepth has it


@pytest.mark.parametrize("path", ["assets/frame-000000.jpg", "masks/point.png"])
def test_a_huge_picture_in_a_folder_is_named_and_never_decoded(tmp_path, path):
    root = add_measured_cases(write_dataset(tmp_path, frames=2))
    (root / path).write_bytes(blank_png(7100))
    [problem] = validate(root).problems
    assert f"{path}: the picture is 7,100 by 7,100, over the limit" in problem
    for read in (image_size, lambda picture: alike_in([picture], [picture])):
        with pytest.raises(InputError, match="over the limit"):
            read(root / path)
