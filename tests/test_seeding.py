from importlib import import_module

from hypothesis import given
from hypothesis import strategies as st


def test_examples_do_not_depend_on_what_is_imported(tmp_path, monkeypatch):
    def examples():
        drawn = []

        @given(st.lists(st.floats(7000, 8000), min_size=20))
        def draw(numbers):
            drawn.append(numbers)

        draw()
        return drawn

    before = examples()
    (tmp_path / "some_literals.py").write_text("LIMITS = 7123.5, 7456.5")
    monkeypatch.syspath_prepend(tmp_path)
    import_module("some_literals")
    assert examples() == before
