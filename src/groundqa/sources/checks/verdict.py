"""Running the checks in order, each on the frames as those before it have corrected them."""

from dataclasses import replace

from groundqa.sources.checks.clocks import check_clocks
from groundqa.sources.checks.depth import check_depth_size, check_far_clip, check_ray_depth
from groundqa.sources.checks.findings import Verdict
from groundqa.sources.checks.placement import check_mount, check_up, roll_note
from groundqa.sources.checks.poses import check_poses
from groundqa.sources.checks.sample import Recording, Sample
from groundqa.sources.conventions import Conventions, PoseConvention
from groundqa.sources.options import SourceOptions

_CHECKS = (
    check_far_clip,
    check_ray_depth,
    check_clocks,
    check_poses,
    check_depth_size,
    check_mount,
    check_up,
)


def stated_conventions(options: SourceOptions) -> Conventions:
    stated = options.model_dump()
    return Conventions(
        PoseConvention.named(options.pose_convention or "opencv"),
        is_depth_along_ray=bool(stated.get("depth_along_ray")),
        far_clip_m=options.far_clip_m,
        cloud_time_offset_s=stated.get("cloud_time_offset_s") or 0.0,
    )


def check_recording(recording: Recording) -> Verdict:
    sample, warnings = Sample(recording, stated_conventions(recording.options)), []
    if recording.options.check_placement is False:
        return Verdict(sample.conventions)
    for check in _CHECKS:
        if finding := check(sample):
            warnings.append(finding.warning)
            conventions = finding.conventions or sample.conventions
            if finding.withholds_poses:
                conventions = replace(conventions, poses=None)
            if finding.withholds_ranges:
                return Verdict(conventions, finding.warning, tuple(warnings))
            sample = sample.under(conventions)
    return Verdict(sample.conventions, None, tuple(warnings), roll_note(sample))
