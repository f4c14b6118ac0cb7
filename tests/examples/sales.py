"""The example that joins a database's changes, and writes them back to it."""

from tests.samples import EXAMPLES

CDC = EXAMPLES / "cdc"
SALES = CDC / "sales.yaml"


def run_sql(postgres, *names):
    postgres.psql(*(f"-f{CDC / name}.sql" for name in names))


def written(postgres):
    return postgres.sql("SELECT * FROM reports.sales ORDER BY order_id, line_no")


def sql_answer(postgres):
    return postgres.sql("SELECT * FROM reports.expected_sales ORDER BY order_id, line_no")
