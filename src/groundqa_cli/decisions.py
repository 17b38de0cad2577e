"""What a choice and a leaderboard print."""

from collections.abc import Mapping

from groundqa.scoring.choosing import Decision
from groundqa.scoring.figures import decimal, dollars, measure_name, seconds, skill_span
from groundqa.scoring.ranking import Board
from groundqa.scoring.summary import Profile
from groundqa_cli.terminal import print_columns, say


def print_board(board: Board) -> None:
    say(f"{board.total:,} cases{', circular' * board.circular}")
    if board.notice:
        say(board.notice, style="yellow")
    rows = {row.key: row for row in board.standings}
    print_decision(board.decision, rows, {key: row.title for key, row in rows.items()})


def print_decision(
    decision: Decision, profiles: Mapping[str, Profile], titles: Mapping[str, str]
) -> None:
    """Print the verdict, each model's figures and abilities, and why each of the rest is out."""
    say(decision.text, style="bold")
    for caveat in decision.caveats:
        say(caveat)
    out = sorted(decision.excluded, key=lambda one: -(profiles[one].skill_in(decision.by)[0] or 0))
    order = [*filter(None, [decision.choice]), *decision.tied_with, *out]
    abilities = [*dict.fromkeys(a for one in order for a in profiles[one].measures[1:])]
    rows = [["", measure_name(decision.by), "95% interval", "latency", "per 1,000", ""]]
    skills = [["skill by ability", *abilities, ""]]
    for name in order:
        profile, (skill, interval, _) = profiles[name], profiles[name].skill_in(decision.by)
        status = "out" if name in decision.excluded else "tied" if decision.tied_with else "chosen"
        costs = seconds(profile.latency_p95_s), dollars(profile.cost_per_1000)
        rows.append([titles[name], decimal(skill), skill_span(interval), *costs, status])
        skills.append([titles[name], *(decimal(profile.skill_in(a).value) for a in abilities), ""])
    for table in (rows, skills):
        say("")
        print_columns(table, "<" + ">" * (len(table[0]) - 2))
    if out:
        say("")
    for name in out:
        say(f"{titles[name]} is out. {decision.excluded[name]}")
