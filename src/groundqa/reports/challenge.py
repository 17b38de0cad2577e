"""The HTML report of a challenge score."""

from groundqa.challenge.scoring import Score
from groundqa.reports.rendering import render


def render_challenge_report(score: Score, title: str = "Challenge score") -> str:
    return render("challenge.html", title=title, score=score.to_json(), coverage=score.coverage)
