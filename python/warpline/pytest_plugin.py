"""`pytest --warpline` runs tests on the CPU device, and `--warpline-check` fails those whose kernels have faults."""

import os
import sys
from collections.abc import Generator

import pytest

from warpline._checker import Checker
from warpline._toolkit import become, command

# Set once pytest has been started again under `warpline run`.
RESTARTED = "WARPLINE_INTERNAL_PYTEST"


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("warpline", "CUDA without a GPU")
    group.addoption("--warpline", action="store_true", help="run CUDA code on the CPU")
    group.addoption(
        "--warpline-check",
        action="store_true",
        help="the same, and fail tests whose kernels have memory faults or races",
    )
    group.addoption(
        "--warpline-suppressions",
        action="append",
        default=[],
        metavar="FILE",
        help="leave out the findings that this TOML file describes",
    )


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None, None, None]:
    """This comes before a conftest.py can import CUDA's libraries, and before pytest captures the output."""
    options = early_config.known_args_namespace
    try:
        if (options.warpline or options.warpline_check) and RESTARTED not in os.environ:
            # Only a new process can have other libraries.
            words = command("run", "--device", "cpu", "--", sys.executable, *sys.orig_argv[1:])
            os.environ[RESTARTED] = "1"
            sys.stdout.flush()
            become(words)
        if options.warpline_check:
            checker = Checker(options.warpline_suppressions)
            early_config.add_cleanup(checker.close)
            early_config.pluginmanager.register(Findings(checker))
    except (OSError, ValueError) as error:
        raise pytest.UsageError(f"warpline: {error}") from None
    return (yield)


def pytest_report_header(config: pytest.Config) -> list[str]:
    if config.option.warpline_check:
        return ["warpline: CUDA runs on the CPU, under the checker"]
    return ["warpline: CUDA runs on the CPU"] if config.option.warpline else []


class Findings:
    """Blames each finding on the step of a test, or on the import, during which it happened."""

    def __init__(self, checker: Checker) -> None:
        self.checker = checker

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(self) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        report = yield
        if found := self.checker.news():
            report.outcome, report.longrepr = "failed", f"{report.longreprtext}\n\n{found}".strip()
        return report

    @pytest.hookimpl(wrapper=True)
    def _step(self, item: pytest.Item) -> Generator[None, None, None]:
        try:
            yield
        except (Exception, pytest.fail.Exception):
            # The test's own failure is often a symptom.
            if found := self.checker.news():
                item.add_report_section("call", "by warpline check", found)
            raise
        except pytest.skip.Exception:
            self._judge()
            raise
        self._judge()

    def _judge(self) -> None:
        if found := self.checker.news():
            pytest.fail(found, pytrace=False)

    pytest_runtest_setup = pytest_runtest_call = pytest_runtest_teardown = _step
