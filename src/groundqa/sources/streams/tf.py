"""Looking up the transform between two frames at a time."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property

import numpy as np

from groundqa.errors import FrameError
from groundqa.geometry.transforms import Matrix, Pose, interpolate, invert
from groundqa.sources.options import TIME_SLACK_S
from groundqa.sources.streams.messages import Transform, TransformMessage
from groundqa.sources.streams.track import Moment, Track

# Frames that stand still, the steadiest first: `map` jumps whenever the robot relocalises.
WORLD_FRAMES = ("odom", "odom_combined", "odom_frame", "world", "map", "earth", "camera_init")
MAX_STATIC_MESSAGES = 1000
MAX_WINDOW_MESSAGES = 20_000

_STRETCHES, _STRETCH = 20, 100  # how many are sampled, and the messages in each

Edge = tuple[str, str]  # parent and child
Sample = tuple[float, Pose]


def short_name(frame_id: str) -> str:
    """Without the robot's namespace."""
    return frame_id.rpartition("/")[2]


class TfWindow:
    """The static transforms, and the moving ones sampled around one moment."""

    def __init__(self, static: dict[Edge, Pose], tolerance_s: float, max_gap_s: float) -> None:
        self._static = static
        self._max_gap_s = max_gap_s
        self._tolerance_s = tolerance_s
        self._samples: dict[Edge, list[Sample]] = defaultdict(list)
        self.is_settled = True
        """Cleared by a lookup that samples from further away might answer better."""

    def add(self, ts: float, transform: Transform) -> None:
        if transform.parent_from_child.is_valid:
            edge = transform.parent, transform.child
            self._samples[edge].append((ts, transform.parent_from_child))

    @property
    def edges(self) -> list[Edge]:
        return list({**self._static, **self._samples})

    @property
    def frames(self) -> list[str]:
        return sorted({frame for edge in self.edges for frame in edge})

    def ancestors(self, frame: str) -> list[str]:
        """From the frame's parent to the root of its tree."""
        parents = {child: parent for parent, child in self.edges}
        line = [frame]
        while line[-1] in parents and parents[line[-1]] not in line:
            line.append(parents[line[-1]])
        return line[1:]

    def lookup(self, target: str, source: str, ts: float) -> Matrix | None:
        """`target_from_source` along the shortest path, whose edges are walked either way."""
        path = self._shortest_path(target, source)
        if path is None:
            self.is_settled = False
            return None
        target_from_source = np.eye(4)
        for edge, is_forward in path:
            pose = self.pose_at(edge, ts)
            if pose is None:
                return None
            step = pose.matrix()
            target_from_source = target_from_source @ (step if is_forward else invert(step))
        return target_from_source

    def pose_at(self, edge: Edge, ts: float) -> Pose | None:
        if edge in self._static:
            return self._static[edge]
        samples = self._samples[edge]
        nearest_ts, nearest = min(samples, key=lambda sample: (abs(sample[0] - ts), sample[0]))
        if abs(nearest_ts - ts) <= TIME_SLACK_S:
            return nearest
        before = max((sample for sample in samples if sample[0] < ts), default=None)
        after = min((sample for sample in samples if sample[0] > ts), default=None)
        if before and after and after[0] - before[0] <= self._max_gap_s:
            return interpolate(before[1], after[1], (ts - before[0]) / (after[0] - before[0]))
        self.is_settled = False
        return nearest if abs(nearest_ts - ts) <= self._tolerance_s + TIME_SLACK_S else None

    def _shortest_path(self, start: str, goal: str) -> list[tuple[Edge, bool]] | None:
        neighbours = defaultdict(list)
        for edge in self.edges:
            neighbours[edge[0]].append((edge[1], edge, True))
            neighbours[edge[1]].append((edge[0], edge, False))
        paths: dict[str, list[tuple[Edge, bool]]] = {start: []}
        queue = deque([start])
        while queue and goal not in paths:
            frame = queue.popleft()
            for neighbour, edge, is_forward in neighbours[frame]:
                if neighbour not in paths:
                    paths[neighbour] = [*paths[frame], (edge, is_forward)]
                    queue.append(neighbour)
        return paths.get(goal)


class TfSource:
    """A recording's transforms. Only the messages near an image are ever read."""

    def __init__(
        self,
        moving: Sequence[Track[TransformMessage]],
        static: Sequence[Track[TransformMessage]],
        tolerance_s: float,
        max_gap_s: float,
    ) -> None:
        self._max_gap_s = max(max_gap_s, 2 * tolerance_s)
        self._moving = moving
        self._static_tracks = static
        self._tolerance_s = tolerance_s

    def joined_with(self, odometry: Track[TransformMessage]) -> "TfSource":
        moving = [*self._moving, odometry]
        return TfSource(moving, self._static_tracks, self._tolerance_s, self._max_gap_s)

    def windows(self, moment: Moment, span_s: float = 0.0) -> Iterator[TfWindow]:
        """Ever wider windows, until one settles the lookups made in it.

        `span_s` is how far from the moment those lookups go.
        """
        window = TfWindow(self._static, self._tolerance_s, self._max_gap_s)
        seen: set[tuple[str, int]] = set()
        for reach_s in (0.06, 0.25, self._max_gap_s + 1):
            for track in self._moving:
                around = track.stored_around(moment, span_s + reach_s)[:MAX_WINDOW_MESSAGES]
                unseen = [position for position in around if (track.name, position) not in seen]
                seen.update((track.name, position) for position in unseen)
                for position, transform in _transforms(track, unseen):
                    window.add(track.on_image_clock(transform.stamp, position, moment), transform)
            window.is_settled = True
            yield window
            if window.is_settled or not self._moving:
                return

    @cached_property
    def _static(self) -> dict[Edge, Pose]:
        """Every publisher's transforms hold throughout, and a child's last parent wins."""
        mixed = (track for track in self._moving if track.stream.mixes_static_tf)
        by_child = {transform.child: transform for transform in _unchanging(mixed)}
        for track in self._static_tracks:
            # Bridges repeat the static transforms for hours; the new ones are at either end.
            positions = range(len(track))
            ends = sorted({*positions[:MAX_STATIC_MESSAGES], *positions[-MAX_STATIC_MESSAGES:]})
            for _, transform in _transforms(track, ends):
                if transform.parent_from_child.is_valid:
                    by_child[transform.child] = transform
        return {(parent, child): pose for _, parent, child, pose in by_child.values()}


def _unchanging(tracks: Iterable[Track[TransformMessage]]) -> list[Transform]:
    """The transforms that have one value at the start and in stretches from end to end."""
    first: dict[str, Transform] = {}
    changing = set()
    for track in tracks:
        every = range(len(track))
        starts = np.linspace(0, max(len(track) - _STRETCH, 0), _STRETCHES).astype(int).tolist()
        sampled = {position for start in starts for position in every[start : start + _STRETCH]}
        for _, transform in _transforms(track, sorted({*every[:MAX_STATIC_MESSAGES], *sampled})):
            is_valid = transform.parent_from_child.is_valid
            if is_valid and first.setdefault(transform.child, transform)[1:] != transform[1:]:
                changing.add(transform.child)
    return [transform for child, transform in first.items() if child not in changing]


def _transforms(
    track: Track[TransformMessage], positions: Iterable[int]
) -> Iterator[tuple[int, Transform]]:
    for position in positions:
        with suppress(FrameError):  # a damaged sample is a gap, which its neighbours may bridge
            for transform in track.read(position).transforms:
                yield position, transform
