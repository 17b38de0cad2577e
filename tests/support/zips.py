"""Recordings as people zip them."""

import shutil
import subprocess

from tests.support import bags, folders, scenes
from tests.support.logged_walks import log_frames
from tests.support.requirements import require_program
from tests.support.walks import walk


def info_zip(path, folder):
    """As `zip -r` writes it where no locale is set: with UTF-8 names, and no flag that says so."""
    command = [require_program("zip"), "-qr", "-", "."]
    zipping = subprocess.run(command, cwd=folder, check=True, capture_output=True, env={})
    path.write_bytes(zipping.stdout)
    return path


def _tum_with_umlauts(folder):
    folders.write_rgbd_folder(folder / "Wohnung", ["Küche", "Büro"], units_per_m=5000)
    for kind in ("rgb", "depth"):
        lines = f"1 {kind}/Küche.png\n2 {kind}/Büro.png\n"
        (folder / f"Wohnung/{kind}.txt").write_text(lines, encoding="utf-8")


def _split_bag(folder):
    events = list(bags.scene_events(2))
    for number, part in enumerate((events[:-2], events[-2:])):
        bags.write_bag(folder / f"run_{number}", part, "ros1")


def _kitti_day(folder):
    names = ["calib_cam_to_cam.txt", "calib_velo_to_cam.txt"]
    drive = folders.write_kitti_folder(folder / "day/drive", names)
    for name in names:
        shutil.move(drive / name, drive.parent)


def _tick_log(folder):
    log_frames(folder, [room.posed_frame(index) for index, room in enumerate(walk(2))])


# Each zip's name, what writes its content, and its frames.
RECORDINGS = {
    "Küche.zip": (_tum_with_umlauts, 2),
    "run.bag.zip": (lambda folder: bags.write_bag(folder / "run", bags.scene_events(2), "ros1"), 2),
    "split.zip": (_split_bag, 2),
    "go2.zip": (lambda folder: scenes.write_scene_recording(folder / "day/memory.db", 2), 2),
    "kitti.ZIP": (_kitti_day, 1),
    "session.zip": (_tick_log, 2),
}


def zipped_recording(folder, name):
    """The zip, and how many frames it holds."""
    write, frame_count = RECORDINGS[name]
    (content := folder / f"{name}-content").mkdir()
    write(content)
    return info_zip(folder / name, content), frame_count
