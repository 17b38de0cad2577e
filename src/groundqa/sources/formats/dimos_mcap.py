"""An MCAP that dimos wrote: Memory2's streams and robot, in a bag's container."""

from contextlib import closing, suppress
from pathlib import Path

from groundqa.sources.formats.memory2 import go2
from groundqa.sources.formats.ros import BagSource
from groundqa.sources.formats.ros.dimos import is_dimos
from groundqa.sources.formats.ros.mcap import MCAP_MAGIC, McapPart
from groundqa.sources.formats.ros.parts import DAMAGE


class DimosMcapSource(BagSource):
    title = "dimos MCAP"
    suffixes = (".mcap",)
    layouts = ()
    built_in_camera = go2.CAMERA

    @classmethod
    def recognises(cls, path: Path, head: bytes) -> bool:
        if head.startswith(MCAP_MAGIC):
            with suppress(*DAMAGE), closing(McapPart(path)) as part:
                profile, topics = part.profile(), part.listed_topics()
                return profile == "dimos" or (not profile and any(map(is_dimos, topics)))
        return False

    def _robot_poses(self) -> go2.Go2Poses:
        return go2.Go2Poses(self.log, self.sensors, self.options.sync_tolerance_s)
