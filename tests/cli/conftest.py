import sys

import pytest

from passband.cli.main import main


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    """The exit status or message, then standard output and standard error."""
    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["passband", *map(str, arguments)])
        with pytest.raises(SystemExit) as caught:
            main()
        return caught.value.code, *capsys.readouterr()

    return call
