"""What cases share: a frame, an object or a place. A model's mistakes tend to last that long."""

import math
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import scipy
from numpy.typing import NDArray

from groundqa import steps
from groundqa.dataset import layout
from groundqa.dataset.cases import Case
from groundqa.dataset.object_map import read_map
from groundqa.dataset.scenes import same_scene, small_copy
from groundqa.errors import FrameError, InputError
from groundqa.files.images import decode_image
from groundqa.mapping.objects import RecordingMap

MAX_PICTURES = 1000  # that are looked at. Each other frame is taken to show what its neighbour does
PLACE_RADIUS = 1.25  # times the median range of a recording's cases: a room, or a stretch of street
SPOTS_ACROSS = 4  # a viewpoint's radius is this many times smaller
_USUAL_RANGE_M = 2.5
_FRAME_NAME = re.compile(r"(.*)frame-(\d{1,12})(?:-mirrored)?\.\w+")

# For each case, the number of its cluster under each way to cluster.
#   unit    its first object in the map, or else its viewpoint or the scene that its picture shows
#   name    the last name in its question, within its place
#   place   a room or a stretch of street, however often it is visited
#   frame   its last frame, mirrored or not
CLUSTERS = np.dtype([("unit", "i4"), ("name", "i4"), ("place", "i4"), ("frame", "i4")])


class Frame(NamedTuple):
    """Sorts by recording and then by time."""

    folder: str  # of its picture. A merge gives each source its own
    recording: str
    number: int  # -1 if the picture is of no known sequence
    name: str = ""  # of such a picture

    @classmethod
    def of(cls, case: Case) -> Self:
        folder, name = posixpath.split(case.image)
        if case.frame_index is not None:
            return cls(folder, case.recording or "", case.frame_index)
        if named := _FRAME_NAME.fullmatch(name):
            return cls(folder, case.recording or named[1], int(named[2]))
        return cls(folder, case.recording or "", -1, name)

    @property
    def sequence(self) -> tuple[str, str, str]:
        return self.folder, self.recording, self.name


class _Subject(NamedTuple):
    """What clustering needs to know of a case."""

    frame: Frame
    object_id: int | None
    name: str | None


class _Located(NamedTuple):
    unit: Hashable
    place: Hashable


def audit_folder(root: Path, picture_folder: str) -> Path:
    """Where the run that made these pictures keeps its records, in a merge too."""
    return root / layout.AUDIT / picture_folder.removeprefix("assets").strip("/")


def map_of(root: Path, picture_folder: str) -> RecordingMap:
    """The map of the recording that these pictures are from. It is empty if there is none."""
    with suppress(InputError):  # another program's file, or a damaged one: the pictures decide
        return read_map(audit_folder(root, picture_folder), posixpath.basename(layout.MAP))
    return RecordingMap()


def cluster_cases(cases: Iterable[Case], root: Path | None) -> NDArray[np.void]:
    """Return a row of `CLUSTERS` for each case, from the maps and pictures of the dataset `root`.

    With no dataset, nothing is known but the order of the frames.
    """
    subjects, pictures, ranges_m = _gather(cases)
    located: dict[_Subject, _Located] = {}
    by_folder = defaultdict(list)
    for subject in subjects:
        by_folder[subject.frame.folder].append(subject)
    for folder, members in by_folder.items():
        recording = map_of(root, folder) if root else RecordingMap()
        located |= _locate(members, recording, place_radius_m(ranges_m[folder]))
    posed = {subject.frame: at.place for subject, at in located.items()}
    frames = sorted(pictures)
    if len(by_folder) == 1 and len(posed) == len(frames):
        scenes, links = dict[Frame, Frame](), _Links()
    elif root:
        scenes, links = _scenes(frames, lambda frame: root / pictures[frame], posed)
    else:
        scenes, links = _stretches(frames)
    for subject in subjects:
        if subject not in located:
            located[subject] = _Located(scenes[subject.frame], subject.frame)
    places = _joined([at.place for at in located.values()], links)
    clusters = np.zeros(len(subjects), CLUSTERS)
    clusters["unit"] = _numbered(located[subject].unit for subject in subjects)
    clusters["place"] = _numbered(places[located[subject].place] for subject in subjects)
    clusters["name"] = _numbered(
        (place, subject.name) if subject.name else unit
        for subject, (unit, place) in zip(
            subjects, clusters[["unit", "place"]].tolist(), strict=True
        )
    )
    clusters["frame"] = _numbered(subject.frame for subject in subjects)
    return clusters


def _gather(
    cases: Iterable[Case],
) -> tuple[list[_Subject], dict[Frame, str], dict[str, list[float]]]:
    """Each case's subject, a picture of each frame, and the ranges in each folder."""
    subjects, pictures, ranges_m = [], dict[Frame, str](), defaultdict[str, list[float]](list)
    position_of, twins = {}, {}
    for position, case in enumerate(cases):
        frame = Frame.of(case)
        if case.twin_of:
            twins[position] = case.twin_of
        if frame.number < 0:  # only then can a twin's frame differ from its original's
            position_of[case.id] = position
        pictures.setdefault(frame, case.image)
        if case.range_m:
            ranges_m[frame.folder].append(case.range_m)
        object_id = next((id for id in case.object_ids if id is not None), None)
        subjects.append(_Subject(frame, object_id, case.objects[-1] if case.objects else None))
    for position, original in twins.items():
        subjects[position] = subjects[position_of.get(original, position)]
    return subjects, {one.frame: pictures[one.frame] for one in subjects}, ranges_m


def _locate(
    subjects: list[_Subject], recording: RecordingMap, radius_m: float
) -> dict[_Subject, _Located]:
    """Place each case whose frame has a pose: by its object, or else by where the camera stood."""
    cameras = {waypoint.frame_index: waypoint.position_m for waypoint in recording.path}
    centres = {one.id: one.centre_m for one in recording.objects}
    if not (subjects := [one for one in subjects if one.frame.number in cameras]):
        return {}
    asked = Counter(one.object_id for one in subjects if one.object_id in centres)
    ids = [id for id, _ in asked.most_common() if id is not None]
    numbers = sorted({one.frame.number for one in subjects})
    points = np.array([*(centres[id] for id in ids), *(cameras[number] for number in numbers)])
    places, spots = (
        group_nearby(points, radius_m),
        group_nearby(points[len(ids) :], radius_m / SPOTS_ACROSS),
    )
    folder = subjects[0].frame.folder
    of_object = {
        id: _Located((folder, "object", id), (folder, place))
        for id, place in zip(ids, places, strict=False)
    }
    of_frame = {
        number: _Located((folder, "spot", spot), (folder, place))
        for number, spot, place in zip(numbers, spots, places[len(ids) :], strict=True)
    }
    return {
        one: of_object[one.object_id] if one.object_id in of_object else of_frame[one.frame.number]
        for one in subjects
    }


def place_radius_m(ranges_m: list[float]) -> float:
    return PLACE_RADIUS * float(np.median(ranges_m or _USUAL_RANGE_M))


def group_nearby(points: NDArray[np.float64], radius_m: float) -> list[int]:
    """Group points round leaders: a point that is farther than this from every leader is one."""
    tree, is_led, leaders = scipy.spatial.KDTree(points), np.zeros(len(points), bool), []
    for number, point in enumerate(points):
        if not is_led[number]:
            leaders.append(point)
            is_led[tree.query_ball_point(point, radius_m)] = True
    return list(scipy.spatial.KDTree(leaders).query(points)[1].tolist())


_Links = list[tuple[Hashable, Hashable]]  # pairs of frames or of places that are one place


def _scenes(
    frames: list[Frame], path_of: Callable[[Frame], Path], posed: dict[Frame, Hashable]
) -> tuple[dict[Frame, Frame], _Links]:
    """Return the first frame of the scene that each frame shows, and the links between places."""
    step = math.ceil(len(frames) / MAX_PICTURES)
    seen, small_copies = [], []
    for frame in steps.counted("Finding the places", frames[::step]):
        with suppress(OSError, FrameError):
            picture = decode_image(path_of(frame).read_bytes(), halved=True)
            small_copies.append(small_copy(picture))
            seen.append(frame)
    if not seen:
        return _stretches(frames)
    sequences = np.array(_numbered(frame.sequence for frame in seen))
    same = same_scene(small_copies, follows=sequences[1:] == sequences[:-1])
    leaders = np.full(len(seen), -1)
    for number in range(len(seen)):
        if leaders[number] < 0:
            leaders[same[number] & (leaders < 0)] = number
    has_pose = np.array([frame in posed for frame in seen])
    same &= ~(np.outer(has_pose, has_pose) & (sequences[:, None] == sequences))  # poses know better
    nodes = [posed.get(frame, frame) for frame in seen]
    groups = scipy.sparse.csgraph.connected_components(same)[1].tolist()
    links: _Links = list(zip(nodes, groups, strict=True))
    scenes, at = {}, 0
    for frame in frames:
        at += at + 1 < len(seen) and seen[at + 1] == frame
        scenes[frame] = seen[leaders[at]]
        if frame not in posed:
            links.append((frame, nodes[at]))
    return scenes, links


def _stretches(frames: list[Frame]) -> tuple[dict[Frame, Frame], _Links]:
    """Take a sequence of n frames for one place, with about sqrt(n) scenes."""
    sequences = defaultdict(list)
    for frame in frames:
        sequences[frame.sequence].append(frame)
    scenes = {
        frame: members[position - position % math.isqrt(len(members))]
        for members in sequences.values()
        for position, frame in enumerate(members)
    }
    return scenes, [(frame, frame.sequence) for frame in frames]


def _joined(nodes: list[Hashable], links: _Links) -> dict[Hashable, int]:
    """Number the nodes, alike where a chain of links joins them."""
    numbers = {
        node: n
        for n, node in enumerate(dict.fromkeys([*nodes, *(end for link in links for end in link)]))
    }
    ends = np.array([[numbers[end] for end in link] for link in links], int).reshape(-1, 2)
    graph = scipy.sparse.coo_array((np.ones(len(ends)), ends.T), shape=(len(numbers),) * 2)
    return dict(zip(numbers, scipy.sparse.csgraph.connected_components(graph)[1], strict=True))


def _numbered(keys: Iterable[Hashable]) -> list[int]:
    numbers: dict[Hashable, int] = {}
    return [numbers.setdefault(key, len(numbers)) for key in keys]
