"""SmolVLM's scores on a dataset, sighted and blind, as the Markdown table in the docs.

    python -m benchmarks.smolvlm_scores DATASET [--served NAME]

NAME is a model at a real OpenAI-compatible server. Evaluations resume, so it is safe to stop this.
"""

import argparse
import json
import subprocess
import sys

from groundqa.scoring.figures import percent, points, span

MODELS = [f"hf:HuggingFaceTB/SmolVLM-{size}-Instruct" for size in ("256M", "500M")]


def groundqa(*arguments):
    command = [sys.executable, "-m", "groundqa_cli", *arguments, "--json"]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def accuracy(scores):
    return f"{percent(scores['accuracy'])} ({span(scores['interval'])})"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset")
    parser.add_argument("--served", action="append", default=[], metavar="NAME")
    options = parser.parse_args()

    print("| Model | Sighted | Blind | Difference, points | No answer read | Seconds a reply |")
    print("|---|---|---|---|---|---|")
    for model in MODELS + options.served:
        command = ["eval", "--dataset", options.dataset, "--model", model, "--concurrency", "1"]
        sighted, blind = groundqa(*command), groundqa(*command, "--blind")
        gain = groundqa("compare", sighted["evaluation"], blind["evaluation"])
        unread = [s["total"] - s["correct"] - s["wrong"] for s in (sighted, blind)]
        cells = [
            model.rpartition("/")[2],
            accuracy(sighted),
            accuracy(blind),
            f"{points(gain['difference'])} ({span(gain['interval'], signed=True)})",
            "{} sighted, {} blind".format(*unread),
            f"{sighted['mean_latency_s']:.1f}",
        ]
        print(f"| {' | '.join(cells)} |", flush=True)
    print(
        f"\n{sighted['total']} cases in {sighted['clusters']} clusters. "
        f"Chance is {percent(sighted['chance'])}, and the majority baseline "
        f"{percent(sighted['majority'])}."
    )


if __name__ == "__main__":
    main()
