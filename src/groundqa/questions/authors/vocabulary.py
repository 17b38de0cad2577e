"""The author that needs no language model: it asks about listed names, from the image alone."""

from collections.abc import Sequence

from groundqa.questions.family import Context, Family


def vocabulary_questions(families: Sequence[type[Family]], context: Context) -> list[Family]:
    """What each family proposes: object by object, then the comparisons, then the absent names.

    Every free choice comes from the names or the context's seed. If it came from a range, the
    question's text would give its answer away.
    """

    def place(question: Family) -> tuple[int, list[str]]:
        if len(question.objects) != 1:
            return 1, []
        return (0 if question.objects[0] in context.present else 2), question.objects

    return sorted((one for family in families for one in family.propose(context)), key=place)
