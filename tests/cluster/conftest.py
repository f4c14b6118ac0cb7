import pytest

from tests.cluster.installation import Operator, create_namespace


@pytest.fixture(scope="session")
def broker(cluster):
    return cluster.start_kafka()


@pytest.fixture(scope="session")
def operator(cluster):
    operator = Operator(cluster)
    operator.install()
    return operator


@pytest.fixture(scope="session")
def namespace(cluster, operator):
    """A restricted namespace that the operator watches."""
    return create_namespace(cluster, "apps")
