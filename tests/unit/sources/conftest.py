import pytest

from tests.unit.sources.reading import buffers


@pytest.fixture(params=[(2**20, 2**14), (2**20, 1), (3, 1)], ids=["split", "bulk", "tiny-blocks"])
def each_path(request):
    with buffers(*request.param):
        yield
