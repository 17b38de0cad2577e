"""Exact masks for the synthetic Go2 recordings, cast from the scene that their notes describe."""

import numpy as np

GO2_FILES = ("go2_tf", "go2_legacy", "go2_optical_pose")


def true_mask(expected, frame_facts, name):
    """The pixels whose ray meets the named box before any other."""
    width, height = expected["image_size"]
    world_from_camera = np.linalg.inv(frame_facts["camera_from_cloud"])
    u, v = np.meshgrid(np.arange(width) + 0.5, np.arange(height) + 0.5)
    pixels = np.stack([u.ravel(), v.ravel(), np.ones(u.size)])
    rays = world_from_camera[:3, :3] @ np.linalg.inv(expected["rectified_K"]) @ pixels
    origin = world_from_camera[:3, 3]

    def entry(box):
        low, high = ((box[corner] - origin)[:, None] / rays for corner in ("min", "max"))
        near, far = np.minimum(low, high).max(axis=0), np.maximum(low, high).min(axis=0)
        return np.where((near <= far) & (near > 0), near, np.inf)

    entries = {other: entry(box) for other, box in expected["scene_boxes_world"].items()}
    nearest = np.min(list(entries.values()), axis=0)
    return (np.isfinite(nearest) & (entries[name] == nearest)).reshape(height, width)
