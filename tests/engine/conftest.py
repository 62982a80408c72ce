import pytest

from parzen.engine import make_engine


@pytest.fixture(scope="session", params=["cpu-float32", "cpu-float64"])
def engine(request):
    return make_engine(*request.param.split("-"))
