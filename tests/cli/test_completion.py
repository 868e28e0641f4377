import pytest


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("s", ["score", "summarise", "solve"]), ("predict --ke", ["--keep"]), ("nothing --ke", [])],
)
def test_a_shell_is_offered_commands_and_options(run, monkeypatch, typed, offered):
    monkeypatch.setenv("_LEASTWISE_COMPLETE", "bash_complete")
    monkeypatch.setenv("COMP_WORDS", f"leastwise {typed}")
    monkeypatch.setenv("COMP_CWORD", str(len(typed.split())))
    assert run().out.split() == [f"plain,{word}" for word in offered]
