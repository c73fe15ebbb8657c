import numba
import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")


def pytest_collection_modifyitems(items):
    """As plain Python, the kernels are a thousand times slower. Tests on the bundled data would take hours."""
    for item in items if numba.config.DISABLE_JIT else ():
        if item.get_closest_marker("compiled") or "mp3938" in item.fixturenames:
            item.add_marker(pytest.mark.skip(reason="too slow without the JIT"))


@pytest.fixture(scope="session")
def mp3938():
    from periodic_cm.datasets import load_mp3938

    return load_mp3938()
