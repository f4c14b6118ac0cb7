import pytest

from tests.examples.sales import CDC, SALES, run_sql, sql_answer, written
from tests.harness.postgres import running_postgres
from tests.unit.embedded import run_command


@pytest.fixture
def postgres(tmp_path, monkeypatch):
    with running_postgres(tmp_path) as postgres:
        monkeypatch.setenv("DATABASE_URL", postgres.url)
        yield postgres


def test_recorded_changes_leave_the_sql_answer_in_the_table(postgres):
    run_sql(postgres, "tables", "changes", "sales")
    # With no cache, rows are written before the later changes update and delete them.
    run_command("run", SALES, "--records", CDC / "records.jsonl", "--no-cache")
    assert len(sql_answer(postgres)) == 7
    assert written(postgres) == sql_answer(postgres)
