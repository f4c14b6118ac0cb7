from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.parity.kafka_streams.cases import kafka_streams_results
from tests.parity.spark.cases import spark_results

_PEERS = {"kafka_streams": kafka_streams_results, "spark": spark_results}


@pytest.fixture(scope="session")
def peers(request, tmp_path_factory):
    """Starts together the peers that the selected tests need, since each keeps about one core busy."""
    needed = {name for item in request.session.items for name in item.fixturenames} & _PEERS.keys()
    with ThreadPoolExecutor() as pool:
        yield {name: pool.submit(_PEERS[name], tmp_path_factory.mktemp(name)) for name in needed}


@pytest.fixture(scope="session")
def kafka_streams(peers):
    return peers["kafka_streams"].result()


@pytest.fixture(scope="session")
def spark(peers):
    return peers["spark"].result()
