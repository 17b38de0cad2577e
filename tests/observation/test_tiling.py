import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from groundqa.geometry.boxes import Box
from groundqa.observation.tiling import is_cut, tiles_of


@pytest.mark.parametrize(
    ("width", "height", "input_px", "count"),
    [
        (640, 480, 768, 0),
        (640, 480, 378, 4),
        (1242, 375, 768, 3),
        (375, 1242, 768, 3),
        (1600, 900, 768, 2),
        (1600, 900, 1536, 0),
        (1920, 1080, 768, 6),
        (7680, 4320, 768, 10),
    ],
)
def test_tiles_go_by_the_detectors_resolution(width, height, input_px, count):
    assert len(tiles_of(width, height, input_px)) == count


@given(st.integers(16, 9000), st.integers(16, 9000), st.integers(224, 1536))
def test_a_few_tiles_cover_the_image(width, height, input_px):
    tiles = tiles_of(width, height, input_px)
    assert len(tiles) <= 12
    assert all(tile.share_inside(Box(0, 0, width, height)) == 1 for tile in tiles)
    for x, y in np.linspace((0, height), (width, 0), 20) if tiles else ():
        assert any(tile.holds(x, y) for tile in tiles)


def test_only_an_inner_side_of_a_tile_cuts():
    image, tile = Box(0, 0, 1000, 1000), Box(0, 0, 600, 600)
    boxes = [Box(0, 0, 50, 50), Box(550, 0, 600, 50), Box(0, 550, 50, 600)]
    assert [is_cut(box, tile, image) for box in boxes] == [False, True, True]
