import pytest

from tests.cluster.installation import QUICK_ROLLOUTS, Operator, create_namespace


@pytest.fixture(scope="session")
def broker(cluster):
    return cluster.start_kafka()


@pytest.fixture(scope="session")
def operator(cluster):
    operator = Operator(cluster)
    operator.install(defaults=QUICK_ROLLOUTS)
    return operator


@pytest.fixture(scope="session")
def namespace(cluster, operator):
    """A restricted namespace that the operator watches."""
    return create_namespace(cluster, "apps")
