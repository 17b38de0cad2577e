"""The HTML report of a challenge score."""

from typing import Any

from groundqa.reports.rendering import render


def render_challenge_report(score: dict[str, Any], name: str = "") -> str:
    """`score` is the document of `Score.to_json`, so that a kept score can be shown again."""
    title = f"Challenge score: {name}" if name else "Challenge score"
    return render("challenge.html", title=title, score=score)
