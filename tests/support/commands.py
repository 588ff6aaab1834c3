"""The `wordlattice` command, run in this process."""

from typer.testing import CliRunner

from wordlattice.cli.main import app
from wordlattice.core.errors import WordlatticeError


def run(*arguments, stdin=None):
    """The result has `stdout` and `stderr`, and `exception` if the command ended with an error message."""
    result = CliRunner().invoke(app, list(map(str, arguments)), input=stdin)
    if result.exception and not isinstance(result.exception, WordlatticeError):
        raise AssertionError(result.output) from result.exception
    return result


def output(*arguments, stdin=None):
    result = run(*arguments, stdin=stdin)
    assert result.exception is None, result.exception
    return result.stdout


def failure(*arguments):
    result = run(*arguments)
    assert result.exception is not None, result.output
    return str(result.exception)
