import pytest


@pytest.fixture
def thread(ann, ben):
    return ann.thread_with(ben)


@pytest.fixture
def group(ann, ben, cat):
    return ann.thread_with(ben, cat)
