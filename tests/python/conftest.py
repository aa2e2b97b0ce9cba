import pytest
import sidelight
import tiny


@pytest.fixture(scope="session")
def run(tmp_path_factory):
    return sidelight.train(tiny.manifest(), out=tmp_path_factory.mktemp("runs") / "a <b>run")
