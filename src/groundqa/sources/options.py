"""The options that say how a recording is read."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from groundqa.sources.conventions import PoseConvention
from groundqa.sources.frame import NoCloud

TIME_SLACK_S = 1e-6  # seconds since 1970 are good to a quarter of this in a float

_PoseConventionName = Annotated[str, AfterValidator(lambda name: PoseConvention.named(name).name)]


@dataclass(frozen=True)
class Flag:
    """How an option appears on the command line. One whose value is a FILE is looked up by name."""

    metavar: str
    name: str | None = None  # by default the key, with dashes


class SourceOptions(BaseModel):
    """Each field is also a spec key, a flag, and a field of the dashboard's form.

    A new one defaults to None, which a dataset that was made without it takes as unchanged.
    """

    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, allow_inf_nan=False)

    calibration: Annotated[str | None, Flag("FILE")] = Field(
        default=None,
        max_length=4096,
        title="Calibration file",
        description="A ROS camera YAML, camera_from_lidar, or both.",
    )
    rectified: Annotated[bool | None, Flag("")] = Field(
        default=None,
        title="Rectified already",
        description="Whether the images are undistorted already. By default this is worked out.",
    )
    check_placement: Annotated[bool | None, Flag("")] = Field(
        default=None,
        title="Check the placement",
        description="Whether the recording is checked against itself. By default it is.",
    )
    pose_convention: Annotated[_PoseConventionName | None, Flag("NAME")] = Field(
        default=None,
        title="Pose convention",
        description="How poses are written, such as opengl or opencv-inverted.",
    )
    far_clip_m: Annotated[float | None, Flag("METRES", "--far-clip")] = Field(
        default=None,
        gt=0,
        le=1e6,
        title="Far clip (m)",
        description="Points this far away or farther are no surface.",
    )
    ignore_mask: Annotated[str | None, Flag("FILE")] = Field(
        default=None,
        max_length=4096,
        title="Ignore mask",
        description="An image whose white pixels show the robot's own body.",
    )


class SyncOptions(SourceOptions):
    """For formats that match sensors by time."""

    sync_tolerance_s: Annotated[float, Flag("SECONDS", "--sync-tolerance")] = Field(
        default=0.25,
        ge=0,
        le=60,
        title="Sync tolerance (s)",
        description="How far apart in time an image and its cloud may be.",
    )


def check_in_sync(gap_s: float, tolerance_s: float) -> None:
    if abs(gap_s) > tolerance_s + TIME_SLACK_S:
        raise NoCloud(
            f"the nearest cloud is {abs(gap_s):.3f} s from the image, over the tolerance of "
            f"{tolerance_s:g} s; --sync-tolerance (spec key sync_tolerance_s) sets it"
        )
