import pytest

pytest.register_assert_rewrite("tests.crash.checks", "tests.crash.load")
