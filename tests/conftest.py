import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def mp3938():
    from periodic_cm.datasets import load_mp3938

    return load_mp3938()
