"""The flags that say how a recording is read. Each is also a key of a spec."""

from typing import Annotated

import typer

ImageTopic = Annotated[
    str | None,
    typer.Option("--image-topic", metavar="TOPIC", help="The camera, if there are several."),
]
CloudTopic = Annotated[
    str | None,
    typer.Option("--cloud-topic", metavar="TOPIC", help="The point cloud, if there are several."),
]
CameraInfoTopic = Annotated[
    str | None,
    typer.Option(
        "--camera-info-topic", metavar="TOPIC", help="The CameraInfo, if there are several."
    ),
]
Calibration = Annotated[
    str | None,
    typer.Option(
        "--calibration", metavar="FILE", help="A ROS camera YAML, camera_from_lidar, or both."
    ),
]
SyncTolerance = Annotated[
    float | None,
    typer.Option(
        "--sync-tolerance",
        metavar="SECONDS",
        help="How far apart an image and its cloud may be.  [default: 0.25]",
    ),
]
