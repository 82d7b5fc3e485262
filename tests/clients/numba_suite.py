# mypy: ignore-errors
"""Runs the tests in numba-cuda's wheel, and fails unless nearly as many pass as on a GPU. Arguments go to pytest."""

import collections
import sys

import pytest

PASS_ON_AN_H100 = 1983


class Suite:
    def __init__(self):
        self.outcomes = {}

    @pytest.fixture(scope="class")
    def initialize_from_pytest_config(self, request):
        """The suite's own conftest.py is not in the wheel."""
        request.cls._dump_failed_filechecks = False

    def pytest_runtest_logreport(self, report):
        if (report.when == "call" or not report.passed) and self.outcomes.get(report.nodeid) != "failed":
            self.outcomes[report.nodeid] = report.outcome


suite = Suite()
options = ["-q", "--tb=line", "-o", "consider_namespace_packages=true", "-k", "not test_kernel_launch.py"]
if __name__ == "__main__":
    pytest.main([*options, "-p", "no:cacheprovider", "--pyargs", "numba.cuda.tests", *sys.argv[1:]], [suite])
    counts = collections.Counter(suite.outcomes.values())
    print(dict(counts))
    sys.exit(counts["passed"] < 0.95 * PASS_ON_AN_H100)
