"""What is known of the Go2 robot, for recordings with no camera_info or no tf stream."""

import math

from groundqa.geometry.rectification import Lens
from groundqa.geometry.transforms import Matrix, Pose, invert
from groundqa.sources.formats.memory2.reader import Memory2Log
from groundqa.sources.streams.messages import CameraInfoMessage, MessageLog, TransformMessage
from groundqa.sources.streams.sensors import CameraAt, Sensors
from groundqa.sources.streams.tf import TfSource
from groundqa.sources.streams.track import Moment, Track

LENS = Lens(
    width=1280,
    height=720,
    k=(797.4756164864929, 0, 643.5352167821186, 0, 796.4872112769983, 349.2783605343087, 0, 0, 1),
    model="equidistant",
    d=(-0.07309428880537933, -0.02341140740909078, -0.0069305931780026956, 0.009238684474464793),
)
CAMERA = CameraInfoMessage(0.0, "camera_optical", LENS)
BASE_FROM_OPTICAL = Pose(0.3, 0, 0, -0.5, 0.5, -0.5, 0.5)

_WORLD = "world"
_ROW_POSE = "row pose"
_NEIGHBOUR_ROWS = 200
_NEAR_M, _NEAR_HALF_COSINE = 0.6, 0.97  # a turn of about 30 degrees
_UPRIGHT_COSINE = 0.75  # a tilt of about 40 degrees


class Go2Poses:
    """Places the camera from the robot's odometry, or else from the image row's pose."""

    def __init__(self, recording: MessageLog, sensors: Sensors, tolerance_s: float) -> None:
        self._recording = recording
        self._images = sensors.images.name
        self._clouds = sensors.clouds.name if sensors.clouds else ""
        on_image_clock = {track.name: track for track in sensors.odometry}
        self._odometry = {
            name: TfSource(
                [on_image_clock.get(name) or Track(recording, name, TransformMessage)],
                [],
                tolerance_s,
                recording.max_tf_gap_s,
            )
            for name in ("odom", "go2_odom", "odom_go2")
            if (stream := recording.streams.get(name))
            and stream.message_count
            and not stream.unreadable_reason
        }

    def camera_from_cloud(
        self, camera: CameraAt, cloud_position: int, cloud_frame: str
    ) -> tuple[Matrix, str] | None:
        """The transform and the name of its source."""
        world_from_cloud: Pose | None = Pose()
        if cloud_frame != _WORLD:
            world_from_cloud = self._row_pose(self._clouds, cloud_position)
        if world_from_cloud is None:
            return None
        # The stream is renamed on rigs whose added LiDAR has a world of its own.
        names = list(self._odometry) if cloud_frame == _WORLD else ["odom"]
        placed = self._placed(camera, names)
        return placed and (placed[0] @ world_from_cloud.matrix(), placed[1])

    def camera_from_world(self, camera: CameraAt) -> Matrix | None:
        placed = self._placed(camera, list(self._odometry)[:1])
        is_other_world = placed and placed[1] == _ROW_POSE and set(self._odometry) - {"odom"}
        return placed[0] if placed and not is_other_world else None

    def _row_pose(self, stream: str, position: int) -> Pose | None:
        """An MCAP has no such column."""
        log = self._recording
        return log.row_pose(stream, position) if isinstance(log, Memory2Log) else None

    def _placed(self, camera: CameraAt, names: list[str]) -> tuple[Matrix, str] | None:
        for name in filter(self._odometry.__contains__, names):
            if world_from_base := _pose_at(self._odometry[name], camera.moment):
                return invert(world_from_base.matrix() @ BASE_FROM_OPTICAL.matrix()), name
        world_from_camera = self._from_row_pose(camera.frame_index)
        return None if world_from_camera is None else (invert(world_from_camera), _ROW_POSE)

    def _from_row_pose(self, position: int) -> Matrix | None:
        """The importer stored the base's pose and the live recorder the camera's.

        They are told apart by which axis points up: z of the base, -y of the camera.
        """
        pose = self._row_pose(self._images, position)
        if pose is None or (pose == Pose() and self._is_placeholder(position)):
            return None
        world_from_row = pose.matrix()
        if world_from_row[2, 2] > _UPRIGHT_COSINE:
            return world_from_row @ BASE_FROM_OPTICAL.matrix()
        return world_from_row if -world_from_row[2, 1] > _UPRIGHT_COSINE else None

    def _is_placeholder(self, position: int) -> bool:
        """A recorder with no pose writes the origin, but a robot may also start there."""
        count = self._recording.streams[self._images].message_count
        around = range(max(position - _NEIGHBOUR_ROWS, 0), min(position + _NEIGHBOUR_ROWS, count))
        for other in sorted(around, key=lambda other: abs(other - position)):
            if (pose := self._row_pose(self._images, other)) and pose != Pose():
                is_near = math.hypot(*pose[:3]) < _NEAR_M and abs(pose.qw) > _NEAR_HALF_COSINE
                return not is_near or bool(self._odometry)
        return bool(self._odometry)  # which has dropped out, or the row would not be needed


def _pose_at(odometry: TfSource, moment: Moment) -> Pose | None:
    pose = None
    for window in odometry.windows(moment):
        window.is_settled = bool(window.edges)
        pose = window.pose_at(window.edges[0], moment.ts) if window.edges else None
    return pose
