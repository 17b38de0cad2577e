"""How many of a question's cases can show that a model looks."""


def informative_count(cases: int, guessed: float) -> int:
    """Count the cases that the best blind guess misses, and for each of them one that it gets.

    So seventeen "yes" and one "no" count as 2, and nine of each as 18.
    """
    return min(cases, round(2 * (cases - guessed)))
