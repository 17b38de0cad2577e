"""Every operation that users call, on a small input and on one ten times larger.

    python -m benchmarks.operations [PATTERN] [--scale 1]

PATTERN chooses rows, as `^http` or `export|merge` does. Each runs on one thread in a process that
is forked with everything imported, so the ratio is that of the work alone. The figures are that
process's processor seconds, and how far its resident memory grew. The `start` rows are whole new
processes. The `bare` rows only decode or copy the same input. Models are scripted, and the server
is the API on SQLite with one worker slot, all in the timed process. Its client is there too,
and holds a whole upload or download in memory.
"""

import argparse
import gc
import json
import os
import pickle
import pkgutil
import re
import resource
import shlex
import shutil
import sys
import time
from contextlib import redirect_stderr, redirect_stdout
from importlib import import_module
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import cv2
import psutil
import pytest

import groundqa
from benchmarks import operation_inputs as inputs
from groundqa.questions.registry import families
from groundqa_cli.main import command_line
from groundqa_cli.main import main as run_groundqa
from tests.support import cli
from tests.support.chat_server import ChatServer
from tests.support.eval_api import LocalEvalApi, list_models
from tests.support.walks import NAMES

MAX_RATIO = 12
TOO_QUICK_S = 0.2  # for a ratio to mean anything
GENERATE = f"generate --objects {','.join(NAMES)} --output {{out}} --recording"
OVER_VIEWS = [name for name, family in families().items() if family.needs == "map"]
LAZY_MODULES = ("openai", "scipy.spatial", "scipy.ndimage", "scipy.sparse.csgraph", "scipy.special")


def command(line):
    """`{name}` stands for an input or a row's result, which for a command is its `{out}`."""

    def call(at):
        sys.argv = ["groundqa", *shlex.split(line.format_map(at))]
        with pytest.raises(SystemExit) as ending:
            run_groundqa()
        assert not ending.value.code, line
        return at["out"]

    return call


def get(path):
    """The server ignores `?after={name}`, which only has that row run first."""
    return lambda at: len(at.request("GET", path).content)


def post(path, **fields):
    """Gives the id of what it made, once the worker has nothing left to do."""

    def call(at):
        response = at.request("POST", path, **{key: make(at) for key, make in fields.items()})
        at.api.work()
        if location := response.headers.get("Location"):
            ended = at.request("GET", location).json()
            assert ended.get("status") in (None, "succeeded", "ready"), ended
        return response.json().get("id")

    return call


def spec(at, **fields):
    return {"recording": str(at["walk"]), "objects": [*NAMES], "output": at["out"].name} | fields


def files(**names):
    return lambda at: {field: at[name].open("rb") for field, name in names.items()}


def decode(name, pattern):
    return lambda at: sum(cv2.imread(str(path), -1).size for path in at[name].glob(pattern))


def parse(name, pattern):
    return lambda at: sum(
        len(json.loads(line)) for path in at[name].glob(pattern) for line in path.open()
    )


WALK, RUN = "{command generate}", "/runs/{http run}"
CASES, FEW = "/datasets/{http upload dataset}", "/datasets/{http upload few}"
BOTH = "{command eval predictions} {other evaluation}"
OPERATIONS = {
    # A walk of 16 frames, and 30 frames with no poses.
    "bare decode frames": decode("walk", "*/*.*g"),
    "command inspect": command("inspect {walk}"),
    "http inspect": get("/previews/recording?recording={walk}"),
    "http upload recording": lambda at: (
        at.request(
            "PUT", "/recordings/{out.name}.zip", content=at["walk zip"].open("rb")
        ).status_code
    ),
    "command dry run": command(GENERATE + " {walk} --dry-run"),
    "command generate": command(GENERATE + " {walk}"),
    "command generate no poses": command(GENERATE + " {scene} --objects 'red box,blue box'"),
    "python generate views": lambda at: len(
        groundqa.generate(spec(at, output=at["out"], families=OVER_VIEWS))
    ),
    "http run": post("/runs", json=spec),
    "command rerun": command(GENERATE.replace("{out}", WALK) + " {walk}"),
    "command objects": command(f"objects {WALK}"),
    "command objects apply": command(f"objects {WALK} --apply {{verdicts}}"),
    "command report run": command(f"report {WALK}"),
    "http objects": get(RUN + "/objects"),
    "http objects apply": post(RUN + "/objects", json=lambda _: {"verdicts": [inputs.VERDICT]}),
    "http run frames": get(RUN + "/frames"),
    "http run questions": get(RUN + "/questions"),
    # 1,000 cases on 100 pictures.
    "bare parse cases": parse("cases", "*.jsonl"),
    "bare copy cases": lambda at: shutil.copytree(at["cases"], at["out"]),
    "python open": lambda at: len(list(groundqa.open_dataset(at["cases"]))),
    "command validate": command("validate {cases}"),
    "command report": command("report {cases}"),
    "command eval predictions": command(
        "eval --dataset {cases} --predictions {cases}/predictions.jsonl --output {out}"
    ),
    "command compare": command(f"compare {BOTH}"),
    "python compare": lambda at: bool(groundqa.compare(*BOTH.format_map(at).split())),
    "command choose": command(f"choose {BOTH}"),
    "python choose": lambda at: bool(groundqa.choose(BOTH.format_map(at).split())),
    "command leaderboard": command("leaderboard {ranked cases}"),
    "command merge": command("merge {cases} --test {few} --output {out}"),
    "command split": command("split {copy of cases}"),
    "command export hf": command("export {cases} --format hf --output {out}"),
    "python export llava": lambda at: groundqa.export(at["cases"], "llava", at["out"]),
    "http upload dataset": post(
        "/datasets/upload?name={out.name}", content=lambda at: at["cases zip"].open("rb")
    ),
    "http merge": post(
        "/datasets",
        json=lambda at: {"name": at["out"].name, "datasets": [at["http upload dataset"]]},
    ),
    "http list datasets": get("/datasets?after={http upload dataset}"),
    "http overview": get(CASES + "/overview"),
    "http questions": get(CASES + "/questions"),
    "http review sample": get(CASES + "/reviews/sample"),
    "http review": post(CASES + "/reviews", json=lambda _: inputs.REVIEW),
    "http download": get(CASES + "/dataset"),
    "http export hf": get(CASES + "/export"),
    # 100 cases on 10 pictures.
    "command eval endpoint": command("eval --dataset {few} --model scripted --output {out}"),
    "python eval function": lambda at: groundqa.evaluate(at["few"], lambda *_: "A", name="a").total,
    "http upload few": post(
        "/datasets/upload?name={out.name}", content=lambda at: at["few zip"].open("rb")
    ),
    "http eval endpoint": post(
        "/evals", json=lambda at: {"dataset_id": at["http upload few"], "model": "scripted"}
    ),
    "http eval report": get("/reports/evals/{http eval endpoint}"),
    "http leaderboard": get(FEW + "/leaderboard?after={http eval endpoint}"),
    # 10 ticks.
    "bare decode ticks": decode("log", "*/images/*"),
    "command tick report": command("report {log}"),
    "command replay": command("replay {log} --model scripted --output {out}"),
    "python replay": lambda at: bool(groundqa.replay(at["log"], "scripted", output=at["out"])),
    "http upload log": post("/tick-logs", files=files(log="log zip")),
    "http tick report": get("/tick-logs/{http upload log}/reports/1"),
    "http replay": post(
        "/tick-logs/{http upload log}/replays", json=lambda _: {"model": "scripted"}
    ),
    # 500 answers.
    "command challenge score": command("challenge score --gt {truth} --pred {answers}"),
    "http challenge score": post("/challenge/scores", files=files(gt="truth", pred="answers")),
}
OTHER_INPUTS = {
    "other evaluation": command("eval --dataset {cases} --predictions {guesses} --output {out}"),
    "ranked cases": lambda at: BOTH.format_map(at) and at["cases"],
}


class Bench:
    """One size's inputs and results, by name. Each is made once, in a process of its own."""

    def __init__(self, api, scale):
        self.api, self.scale = api, scale
        self._folder = api.settings.recording_folders[0] / f"x{scale}"
        self._folder.mkdir()
        self._user = api.sign_in(f"user{scale}")

    def __getitem__(self, name):
        return self._out if name == "out" else self.measured(name)[0]

    def request(self, method, path, **options):
        response = self._user.request(method, path.format_map(self), **options)
        assert response.is_success, response.text
        return response

    def measured(self, name):
        """Its result, its processor seconds and its growth in megabytes."""
        out = self._folder / name.replace(" ", "-")
        if not (record := out.with_suffix(".pickle")).exists():
            self.api.database.close()  # a connection must not cross a fork
            process = get_context("fork").Process(target=self._make, args=(name, out, record))
            process.start()
            process.join()
            if process.exitcode:
                sys.exit(f"{name} failed: {out.with_suffix('.log').read_text()[-1000:]}")
        return pickle.loads(record.read_bytes())

    def _make(self, name, out, record):
        self._out, make = out, (inputs.MAKERS | OTHER_INPUTS | OPERATIONS)[name]
        with out.with_suffix(".log").open("w") as log, redirect_stdout(log), redirect_stderr(log):
            before_kb, started = psutil.Process().memory_info().rss >> 10, time.process_time()
            result = make(self)
        seconds = time.process_time() - started
        peak_kb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        record.write_bytes(pickle.dumps((result, seconds, (peak_kb - before_kb) >> 10)))


def print_starts(pattern):
    for line in ("--version", "eval --help", "generate --help"):
        if re.search(pattern, name := f"start {line}"):
            before = sum(os.times()[2:4])
            cli.groundqa(*line.split())
            print(f"{name:30}{sum(os.times()[2:4]) - before:8.2f}")


def import_everything():
    names = (module.name for module in pkgutil.walk_packages(groundqa.__path__, "groundqa."))
    for name in (*names, *LAZY_MODULES):
        import_module(name)
    command_line()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="")
    parser.add_argument("--scale", type=int, default=1, help="multiplies both sizes")
    given, too_steep = parser.parse_args(), []
    cv2.setNumThreads(1)
    import_everything()
    with TemporaryDirectory() as folder, ChatServer(lambda _: chat.requests.clear() or "A") as chat:
        os.environ["GROUNDQA_HOME"] = folder
        list_models(Path(folder), chat.url, "scripted")
        api = LocalEvalApi(pytest.MonkeyPatch(), home=Path(folder))
        models = inputs.ScriptedModels(Path(folder))
        for name in inputs.OPENING_MODELS:
            patch(name, return_value=models).start()
        small, large = Bench(api, given.scale), Bench(api, 10 * given.scale)
        gc.freeze()
        print(f"{'':30}{'small s':>8}{'large s':>8}{'ratio':>7}{'small MB':>9}{'large MB':>9}")
        print_starts(given.pattern)
        for name in filter(re.compile(given.pattern).search, OPERATIONS):
            _, small_s, small_mb = small.measured(name)
            _, large_s, large_mb = large.measured(name)
            ratio = large_s / small_s
            print(f"{name:30}{small_s:8.2f}{large_s:8.2f}{ratio:7.1f}{small_mb:9}{large_mb:9}")
            too_steep += [name] * (ratio > MAX_RATIO and large_s > TOO_QUICK_S)
    sys.exit(f"over {MAX_RATIO} times: {', '.join(too_steep)}" if too_steep else 0)


if __name__ == "__main__":
    main()
