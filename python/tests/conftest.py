import json

import pytest

from warpgauge.explain.cli import main


@pytest.fixture
def explain(capsys, monkeypatch):
    """Runs the command without a benchmark on PATH, and returns what it prints."""
    monkeypatch.setenv("PATH", "")

    def run(*arguments):
        assert main([str(each) for each in arguments]) == 0
        return capsys.readouterr().out

    return run


@pytest.fixture
def report(explain):
    return lambda *arguments: json.loads(explain(*arguments, "--format", "json"))


@pytest.fixture
def refusal(explain, capsys):
    def run(*arguments):
        with pytest.raises(SystemExit) as exit_info:
            explain(*arguments)
        assert exit_info.value.code == 2
        printed = capsys.readouterr()
        assert not printed.out
        return printed.err

    return run
