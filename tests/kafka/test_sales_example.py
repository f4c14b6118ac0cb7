"""From PostgreSQL through Debezium on Kafka Connect, joined, and back."""

import contextlib

import yaml

from tests.examples.sales import CDC, SALES, run_sql, sql_answer, written
from tests.harness.jvm import QUICK_START_FLAGS, java, maven_classpath
from tests.harness.kafka import free_port
from tests.harness.postgres import running_postgres
from tests.harness.processes import Server, tail
from tests.kafka.json_records import eventually

ARTIFACTS = (
    "org.apache.kafka:connect-runtime:4.4.0",
    "org.apache.kafka:connect-json:4.4.0",
    "io.debezium:debezium-connector-postgres:3.7.1.Final",
    "org.slf4j:slf4j-simple:1.7.36",
)
JSON = "org.apache.kafka.connect.json.JsonConverter"


@contextlib.contextmanager
def debezium(app, postgres):
    """With the example's connector. Of two lines for one setting, the later counts."""
    worker = {
        "bootstrap.servers": app.kafka.bootstrap_servers,
        "listeners": f"http://127.0.0.1:{free_port()}",
        "offset.storage.file.filename": app.directory / "offsets",
        "plugin.discovery": "service_load",
        "key.converter": JSON,
        "value.converter": JSON,
    }
    connector = {
        "database.hostname": postgres.host,
        "database.port": postgres.port,
        "database.dbname": postgres.database,
        "topic.prefix": app.topic("shop"),
    }
    files = {"worker": ("", worker), "connector": ((CDC / "debezium.properties").read_text(), connector)}
    for name, (given, settings) in files.items():
        (app.directory / name).write_text(given + "".join(f"{k}={v}\n" for k, v in settings.items()))
    program = [java(), *QUICK_START_FLAGS, "-Xmx512m", "-cp", maven_classpath("debezium", ARTIFACTS)]
    command = [*program, "org.apache.kafka.connect.cli.ConnectStandalone", *files]
    connect = Server(command, app.directory / "connect.log", cwd=app.directory)
    try:
        yield
    finally:
        connect.kill()
        print(f"--- Kafka Connect\n{tail(connect.log)}")


def test_the_table_equals_the_sql_answer_after_inserts_updates_and_deletes(app):
    steps = yaml.safe_load(SALES.read_text().replace("topic: ", "topic: $"))["spec"]["topology"]
    tables = ("customers", "orders", "order_lines")
    app.define(steps).create_topics(**{f"shop.public.{table}": 2 for table in tables})
    with running_postgres(app.directory) as postgres:
        run_sql(postgres, "tables", "sales")
        with debezium(app, postgres):
            instance = app.start(env={"DATABASE_URL": postgres.url})
            eventually(lambda: written(postgres), snapshot := sql_answer(postgres), timeout=180)

            run_sql(postgres, "changes")
            eventually(lambda: written(postgres), changed := sql_answer(postgres))

            # A customer who leaves takes the lines of all her orders out of the join.
            postgres.sql("DELETE FROM customers WHERE name = 'Ada'")
            eventually(lambda: written(postgres), remaining := sql_answer(postgres))
            instance.wait_until_drained()
            assert written(postgres) == remaining
    assert [*map(len, (snapshot, changed, remaining))] == [6, 7, 5]
