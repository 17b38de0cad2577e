"""Write a release's `stored.tar.gz` and `interface.txt`, with its own code and scripted models.

This version of the script wrote those of c14e040. Run it in a checkout of the release, with the
release's Python:

    PYTHONPATH=. python THIS_CHECKOUT/tests/release/record.py COMMIT
"""

import json
import os
import re
import shutil
import socket
import sqlite3
import sys
import tarfile
import tempfile
from contextlib import closing
from pathlib import Path

import pytest
from interface import describe, read_dataset
from pydantic import BaseModel

from tests.generation.test_new_answer_types import MOTION, write_walk
from tests.support import challenge
from tests.support.chat_server import ChatServer, text_of
from tests.support.cli import groundqa
from tests.support.cluster import scene_spec
from tests.support.datasets import generate_scripted
from tests.support.eval_api import LocalEvalApi, list_models
from tests.support.eval_datasets import write_dataset, write_rows
from tests.support.requirements import REPOSITORY

DATASETS = "home/users/ada/datasets"
DATASET = f"{DATASETS}/shared"
REVIEWS = [
    {"id": "frame-000001-red-box-presence", "verdict": "right"},
    {"id": "frame-000000-red-box-range", "verdict": "wrong", "correction": "under 1 m"},
    {"id": "frame-000001-red-box-range", "verdict": "unclear"},
]
COMMANDS = [
    "inspect home/recordings/scene.db --json",
    f"validate {DATASET} --json",
    f"validate {DATASETS}/both --json",
    "validate merged --json",
    f"eval --dataset {DATASET} --predictions a.jsonl --output evals/a --json",
    f"eval --dataset {DATASET} --predictions b.jsonl --output evals/b --json",
    "compare evals/a evals/b --json",
    "compare evals/asked evals/blind --json",
    "challenge score --gt truth.jsonl --pred answers --json",
    "users list --json",
]
MODELS_TOML = """version = 1

[models."priced"]
endpoint = "http://127.0.0.1:9/v1"
model = "lab/priced-7b"
key = "stored-key"
timeout_s = 60
max_tokens = 8000
points = "thousand-yx"
input_price = 0.15
output_price = 0.60
request = { reasoning_effort = "low" }

[models."hf:HuggingFaceTB/SmolVLM-256M-Instruct"]
points = "unit"

"""
PERCEPTION_TOML = """version = 1

[detector]
adapter = "owlvit"
weights = "/models/owlvit-warehouse@2025-03"
sure_confidence = 0.3
doubtful_confidence = 0.15
input_px = 640
prompt = "{article} {name}"
min_score = 0.05
max_boxes = 20
duplicate_iou = 0.6
min_point_score = 0.25

[segmenter]
sides_px = [1024]

[namer]
prompt = "a picture of {article} {name}"

[verifier]
weights = "HuggingFaceTB/SmolVLM-256M-Instruct"
instruction = "Yes or no?"
"""


def run(command, root):
    result = groundqa(*command.split(), cwd=root)
    assert result.returncode == 0, result.stderr
    return result.stdout


def write_logs_and_truth(root):
    from groundqa.ticks import VLMLogger
    from tests.support import tick_logs as logs

    challenge.write_den(root)
    run("challenge gt --questions questions.json --scenes scenes --out truth.jsonl", root)
    logger = VLMLogger(root / "answers", config={}, responder_name="scripted", tick_hz=2)
    logger.new_question(challenge.COUNT_MUGS)
    for tick in range(3):
        sensors = {"image": logs.frame(logs.solid((0, 0, 255))), "pose": logs.pose(tick, 0)}
        snapshot = logs.snapshot(tick, 106.5 + tick / 2, challenge.COUNT_MUGS, **sensors)
        logger.log_tick(snapshot, "system", "user", logs.count(tick), 100.0 + tick, [])
    logger.write_prediction(challenge.COUNT_MUGS, logs.count(2))
    logger.close()


def reply(body):
    if "Answer with one point" in text_of(body):
        return "(30, 70)"
    return "2.5 m" if "Answer with one number" in text_of(body) else "A"


def review(dataset, root, ada, bo):
    """Every kind of verdict, on picked cases and on the start of the random sample."""
    cases = read_dataset(root / DATASET)
    number = next(case for case in cases if case["type"] == "number")
    point = next(case for case in cases if case["type"] == "point")
    misnamed = {"id": "frame-000002-blue-box-presence", "misnamed": "blue box"}
    verdicts = [
        *REVIEWS,
        {"id": number["id"], "verdict": "wrong", "correction": 7.5},
        {"id": point["id"], "verdict": "wrong", "correction": [60, 100], "radius_px": 9},
        {**misnamed, "verdict": "wrong"},
        {"id": "frame-000001-green-box-presence", "verdict": "wrong"},
        {"id": "frame-000001-green-box-presence", "verdict": "withdrawn"},
    ]
    for verdict in verdicts:
        ada.post(f"{dataset}/reviews", json=verdict).raise_for_status()
    for case in bo.get(f"{dataset}/reviews/sample").json()["items"][:12]:
        bo.post(f"{dataset}/reviews", json={"id": case["id"], "verdict": "right"})
    bo.post(f"{dataset}/reviews", json=REVIEWS[0] | {"verdict": "wrong"}).raise_for_status()


def use_server(api, root):
    """Returns each user's token, and the paths of what was made."""
    ada, bo = api.sign_in("ada"), api.sign_in("bo")
    write_walk(root / "home/recordings/walk", [(0, 0, 0), (0, 0.5, 20)])
    walk_spec = {"recording": "walk", "output": "walk", "objects": ["crate"], "families": MOTION}
    runs = [
        ada.post("/runs", json=spec).raise_for_status().headers["Location"]
        for spec in (scene_spec("shared", 3, families="all"), walk_spec | {"gates": "literal"})
    ]
    api.work()
    ids = [ada.get(path).json()["dataset_id"] for path in runs]
    dataset = f"/datasets/{ids[0]}"
    ada.put(f"{dataset}/share").raise_for_status()
    review(dataset, root, ada, bo)
    merge = {"name": "both", "datasets": ids[:1], "test": ids[1:]}
    merged = ada.post("/datasets", json=merge).raise_for_status().json()["id"]
    foreign = shutil.make_archive(root / "foreign", "zip", write_dataset(root / "foreign", 2))
    upload = ada.post("/datasets/upload?name=foreign", content=Path(foreign).read_bytes())
    run(f"merge {DATASET} --test {DATASETS}/walk --output merged", root)

    with ChatServer(reply) as chat:
        list_models(api.settings.home, chat.url, "always-a")
        request = {"dataset_id": ids[0], "model": "always-a"}
        evaluation = ada.post("/evals", json=request).headers["Location"]
        api.work()
        run(f"eval --dataset {DATASET} --model always-a --output evals/asked", root)
        run(f"eval --dataset {DATASET} --model always-a --output evals/blind --blind", root)
    catalog = api.settings.home / "models.toml"
    catalog.write_text(MODELS_TOML + catalog.read_text())

    cancelled = bo.post("/runs", json=scene_spec("cancelled", 6)).headers["Location"]
    api.work(rounds=1)
    bo.post(f"{cancelled}/cancel").raise_for_status()
    api.work()
    queued = bo.post("/runs", json=scene_spec("queued", 2)).headers["Location"]

    log = Path(shutil.make_archive(root / "log", "zip", root / "answers"))
    truth = ("truth.jsonl", (root / "truth.jsonl").read_bytes())
    files = {"log": ("log.zip", log.read_bytes()), "gt": truth}
    tick_log = ada.post("/tick-logs", files=files).json()["id"]
    score = ada.post("/challenge/scores", files={"gt": truth}, data={"tick_log": tick_log}).json()
    log.unlink()
    Path(foreign).unlink()
    tokens = {"ada": ada, "bo": bo}
    return {name: user.headers["Authorization"].split()[1] for name, user in tokens.items()}, {
        "shared": runs[0],
        "dataset": dataset,
        "merged": f"/datasets/{merged}",
        "uploaded": f"/datasets/{upload.raise_for_status().json()['id']}",
        "queued": queued,
        "cancelled": cancelled,
        "evaluation": evaluation,
        "tick_log": f"/tick-logs/{tick_log}",
        "score": f"/challenge/scores/{score['id']}",
    }


def read_routes(api, token, made):
    paths = ["/me", "/me/disk", "/cluster", "/recordings", "/runs", "/datasets", "/evals"]
    paths += ["/evals/models", "/tick-logs", "/challenge/scores", "/previews/authors"]
    paths += ["/previews/recording?recording=scene.db", f"{made['shared']}/frames"]
    paths += [path for name, path in made.items() if name not in ("queued", "cancelled")]
    for dataset in ("shared", "dataset", "merged", "uploaded"):
        parts = ("overview", "balance", "questions", "reviews", "reviews/sample")
        paths += [f"{made[dataset]}/{part}" for part in parts]
    paths += [made["dataset"].replace("/datasets", "/evals/leaderboards")]
    headers = {"Authorization": f"Bearer {token}"}
    return {
        path: api.anonymous.get(path, headers=headers).raise_for_status().json() for path in paths
    }


def read_datasets(root):
    """Each dataset's cases, whole and by split, with its reviews and without."""
    views = [(DATASET, split) for split in (None, "balanced", "reviewed")]
    views += [
        (path, split) for path in ("merged", f"{DATASETS}/both") for split in ("train", "test")
    ]
    views += [(f"{DATASETS}/{name}", None) for name in ("walk", "foreign")]
    views = [(*view, False) for view in views] + [(DATASET, None, True)]
    return [{"view": view, "cases": read_dataset(root / view[0], *view[1:])} for view in views]


def documented(lines):
    """Leave out the members of plug-in classes that neither their page nor the example names."""
    pages = [REPOSITORY / "docs/extending.md", *REPOSITORY.glob("examples/lab_plugin/*/*.py")]
    words = set(re.findall(r"(?:[.`]|def )(\w+)", " ".join(page.read_text() for page in pages)))
    for line in lines:
        member = re.match(r"groundqa\.plugins\.\w+\.(\w+)", line)
        if not member or (member[1] in words and member[1] not in dir(BaseModel)):
            yield line


def pack(root, fixtures):
    """The database becomes SQL, and the folder and host become placeholders."""
    with closing(sqlite3.connect(root / "home/groundqa.sqlite")) as database:
        (root / "database.sql").write_text("\n".join(database.iterdump()))
    rebuilt = ("groundqa.sqlite*", "*.lock")
    for path in {path for pattern in rebuilt for path in root.rglob(pattern)}:
        path.unlink()
    for path in root.rglob("*"):
        if path.is_file() and b"\0" not in (content := path.read_bytes()):
            content = content.replace(bytes(root), b"@ROOT@")
            path.write_bytes(content.replace(f'"{socket.gethostname()}"'.encode(), b'"host"'))
    with tarfile.open(fixtures / "stored.tar.gz", "w:gz") as archive:
        for path in sorted(root.iterdir()):
            archive.add(path, path.name, filter=_anonymous)


def _anonymous(member):
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


def main(root, fixtures):
    os.environ["GROUNDQA_HOME"] = str(root / "home")
    write_logs_and_truth(root)
    api = LocalEvalApi(pytest.MonkeyPatch())
    tokens, made = use_server(api, root)
    generate_scripted(api.recording, root / "unfinished", stop_index=2)
    labels = [json.loads(line) for line in (root / DATASET / "labels.jsonl").open()]
    write_rows(root / "a.jsonl", labels)
    write_rows(root / "b.jsonl", [label | {"answer": "yes"} for label in labels])
    recorded = {
        "tokens": tokens,
        "made": made,
        "routes": read_routes(api, tokens["ada"], made),
        "commands": {command: json.loads(run(command, root)) for command in COMMANDS},
        "datasets": read_datasets(root),
    }
    (root / "recorded.json").write_text(json.dumps(recorded, indent=1))
    (root / "perception.toml").write_text(PERCEPTION_TOML)
    ignored = shutil.ignore_patterns("__pycache__")
    shutil.copytree(REPOSITORY / "examples", root / "examples", ignore=ignored)
    (fixtures / "interface.txt").write_text("\n".join(sorted(documented(describe(api)))) + "\n")
    api.database.close()
    pack(root, fixtures)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder), Path(__file__).parent / sys.argv[1])
