"""VLA-3D's colours, rooms and scene graph. Its ids are the simulator's, but its boxes are not."""

import csv
import io
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from groundqa.challenge.records import keyword, same_spelling
from groundqa.challenge.scene import ChallengeScene, Region, Shade, entry_named
from groundqa.errors import InputError
from groundqa.files.text import read_json, read_text

# Its "closest" edges repeat what we measure, and its "between" and "near" reach too far.
_GRAPH_RELATIONS = {"on": "on", "hanging_on": "on", "in": "in", "above": "above", "below": "below"}


def _rows(path: Path, required: tuple[str, ...]) -> Iterator[tuple[int, dict[str, str]]]:
    """Rows are ragged, and `_` stands for an empty value; empty values are left out."""
    text = read_text(path)
    delimiter = max(",;\t", key=text[:2000].count)
    reader = csv.reader(io.StringIO(text), delimiter=delimiter)
    header: list[str] = []
    try:
        for cells in reader:
            if not set(required) <= set(header):
                header = [keyword(cell) for cell in cells]
                continue
            values = (cell.strip() for cell in cells)
            row = {
                key: value for key, value in zip(header, values, strict=False) if value.strip("_")
            }
            if row:
                yield reader.line_num, row
    except csv.Error as error:
        raise InputError(f"{path}:{reader.line_num}: {error}; download it again") from None
    if not set(required) <= set(header):
        raise InputError(f"{path} needs the columns {', '.join(required)}; download it again")


def _number(text: str) -> float:
    return float(text.replace(",", "."))  # no value here is large enough to group its digits


def _shades(row: dict[str, str]) -> tuple[Shade, ...]:
    shades = []
    for slot in "123":
        if name := row.get(f"object_color_scheme{slot}"):
            red, green, blue = (int(_number(row[f"object_color_{part}{slot}"])) for part in "rgb")
            share = _number(row[f"object_color_scheme_percentage{slot}"])
            shades.append(Shade(name.lower(), share, (red, green, blue)))
    return tuple(shades)


def _bad_row(path: Path, line: int, error: Exception) -> InputError:
    cause = f"{error} is empty" if isinstance(error, KeyError) else f"bad number ({error})"
    return InputError(f"{path}:{line}: {cause}; correct the row")


def _room_labels(path: Path) -> dict[int, str]:
    labels = {}
    for line, row in _rows(path, ("region_id", "region_label")):
        try:
            labels[int(_number(row["region_id"]))] = row.get("region_label", "")
        except (KeyError, ValueError, OverflowError) as error:
            raise _bad_row(path, line, error) from None
    return labels


def _with_objects(scene: ChallengeScene, path: Path, room_labels: dict[int, str]) -> ChallengeScene:
    by_id = {item.id: item for item in scene.objects}
    shades, nyu_labels, rooms = {}, {}, {}
    for line, row in _rows(path, ("object_id", "raw_label")):
        try:
            item = by_id.get(int(_number(row["object_id"])))
            if item is None or not same_spelling(item.label, row.get("raw_label", "")):
                continue
            shades[item] = _shades(row)
            nyu_labels[item] = row.get("nyu_label", "unknown")
            if (region := int(_number(row.get("region_id", "-1")))) >= 0:
                rooms[item] = Region(region, room_labels.get(region, ""))
        except (KeyError, ValueError, OverflowError) as error:
            raise _bad_row(path, line, error) from None
    return replace(scene, shades=shades, nyu_labels=nyu_labels, rooms=rooms)


def _edges(path: Path) -> set[tuple[str, int, int]]:
    try:
        return {
            (relation, int(target), int(anchor))
            for region in read_json(path)["regions"].values()
            for key, relation in _GRAPH_RELATIONS.items()
            for anchor, targets in region["relationships"].get(key, {}).items()
            for target in targets
        }
    except (AttributeError, KeyError, TypeError, ValueError, OverflowError):
        raise InputError(f"{path} is not a VLA-3D scene graph; download it again") from None


def with_vla3d(
    scene: ChallengeScene, name: str, vla3d_dir: Path
) -> tuple[ChallengeScene, str | None]:
    """The scene with whatever the folder has for it, and a warning if something is amiss."""
    folders = [entry_named(entry_named(vla3d_dir, "Unity"), name), entry_named(vla3d_dir, name)]

    def find(suffix: str) -> Path | None:
        paths = (entry_named(folder, f"{name}_{suffix}") for folder in (*folders, vla3d_dir))
        return next(filter(None, paths), None)

    objects, regions = find("object_result.csv"), find("region_result.csv")
    warning = None
    if objects is None:
        warning = f"{vla3d_dir} has no {name}_object_result.csv, so {name} has no colours or rooms"
    else:
        scene = _with_objects(scene, objects, _room_labels(regions) if regions else {})
        if strangers := len(scene.objects) - len(scene.shades):
            warning = (
                f"{objects} lacks {strangers} of the scene's {len(scene.objects)} objects, or "
                "labels them differently; it is not used for those"
            )
    if graph := find("scene_graph.json"):
        known = {item.id for item in (scene.shades if objects else scene.objects)}
        edges = frozenset(edge for edge in _edges(graph) if known.issuperset(edge[1:]))
        scene = replace(scene, edges=edges)
    return scene, warning
