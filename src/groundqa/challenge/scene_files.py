"""Finding and reading a scene's `object_list.txt`, in a folder or in the scene's zip."""

import lzma
import zipfile
import zlib
from pathlib import Path, PurePosixPath

from groundqa.challenge.object_list import parse_object_list
from groundqa.challenge.records import same_spelling
from groundqa.challenge.scene import Scene
from groundqa.errors import InputError
from groundqa.text_files import decode_text, read_text

OBJECT_LIST = "object_list.txt"
MAX_OBJECT_LIST_BYTES = 16 << 20


def entry_named(folder: Path | None, name: str) -> Path | None:
    """Looked up among the folder's entries, so that a name is never taken for a path."""
    if folder is None or not folder.is_dir():
        return None
    alike = sorted(path for path in folder.iterdir() if same_spelling(path.name, name))
    return next((path for path in alike if path.name == name), alike[0] if alike else None)


def _read_from_zip(path: Path) -> tuple[str, str]:
    try:
        with zipfile.ZipFile(path) as archive:
            members = [
                member
                for member in archive.namelist()
                if PurePosixPath(member.replace("\\", "/")).name.lower() == OBJECT_LIST
            ]
            if len(members) != 1:
                raise InputError(
                    f"{path} has {len(members)} files named {OBJECT_LIST}; it needs one"
                )
            with archive.open(members[0]) as file:
                content = file.read(MAX_OBJECT_LIST_BYTES + 1)
    except (
        zipfile.BadZipFile,
        zlib.error,
        lzma.LZMAError,
        EOFError,
        OSError,
        RuntimeError,
    ) as error:
        raise InputError(f"cannot read {path}: {error}; download it again or unpack it") from None
    name = f"{path}/{members[0]}"
    if len(content) > MAX_OBJECT_LIST_BYTES:
        raise InputError(f"{name} is over the limit of {MAX_OBJECT_LIST_BYTES >> 20} MiB")
    return decode_text(content, name), name


def load_scene(scenes_dir: Path, name: str) -> Scene | None:
    """None if the folder does not have the scene."""
    is_the_scene = same_spelling(scenes_dir.resolve().name, name)
    folder = entry_named(scenes_dir, name) or (scenes_dir if is_the_scene else None)
    # Unpacking `loft.zip` into a folder of its own gives `loft/loft/`.
    path = entry_named(folder, OBJECT_LIST) or entry_named(entry_named(folder, name), OBJECT_LIST)
    if path:
        text, source = read_text(path, MAX_OBJECT_LIST_BYTES), str(path)
    elif archive := entry_named(scenes_dir, f"{name}.zip"):
        text, source = _read_from_zip(archive)
    else:
        return None
    objects = parse_object_list(text, source)
    return Scene(tuple(objects.values()), tuple(objects))
