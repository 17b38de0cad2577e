"""The map from above."""

from xml.etree import ElementTree

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from groundqa.mapping.objects import MapObject, RecordingMap, Waypoint
from groundqa.reports.map_drawing import draw_map


def thing(id, centre_m, name="chair"):
    view = {"frame_index": 0, "sighting_id": "a", "box_xyxy": (0, 0, 9, 9), "fit": "plain"}
    fields = {"state": "sure", "reason": "seen", "moves": False, "views": [view]}
    return MapObject(id=id, name=name, centre_m=tuple(centre_m), size_m=(0, 0, 0), **fields)


def drawn(objects, up, path=((0, 0, 0),)):
    path = [Waypoint(frame_index=index, position_m=at) for index, at in enumerate(path)]
    return ElementTree.fromstring(draw_map(RecordingMap(up=up, path=path, objects=objects)))


@pytest.mark.parametrize("seed", range(12))
def test_left_is_left_and_lengths_fit_the_bar_whichever_way_is_up(seed):
    ahead, left, up = Rotation.random(random_state=seed).as_matrix().T
    svg = drawn([thing(1, 0 * up), thing(2, 6 * ahead + up), thing(3, 3 * left - up)], tuple(up))
    here, in_front, beside = (
        np.array([pair.split(",") for pair in one.get("points").split()], float).mean(axis=0)
        for one in svg.findall("{*}polygon")
    )
    (x1, y1), (x2, y2) = in_front - here, beside - here
    assert x1 * y2 - y1 * x2 < 0  # a turn to the left, on a page whose y runs down
    bar_px = float(svg.find(".//{*}path").get("d").split("h")[1].split("v")[0])
    bar_m = float(svg.findall(".//{*}text")[-1].text.split()[0])
    assert np.hypot([x1, x2], [y1, y2]) * bar_m / bar_px == pytest.approx([6, 3], rel=0.02)


def test_a_name_stays_text_and_no_value_breaks_the_drawing():
    name = '<b a="1">&'
    svg = drawn([thing(1, (1e308, -1e308, 0), name)], up=(0, 0, 0))
    assert svg.find(".//{*}text").text == f"{name} 1"
    assert "nan" not in ElementTree.tostring(svg).decode()
