import datetime as dt
import enum
from decimal import Decimal

import pydantic
import pytest


class Status(enum.StrEnum):
    OPEN = "open"


class Order(pydantic.BaseModel):
    order_id: int
    amount: Decimal = pydantic.Field(gt=0, alias="Total")
    day: dt.date | None
    status: Status = Status.OPEN
    link: pydantic.HttpUrl | None = None


def by_function(row):
    return Order(order_id=row["Order ID"], Total=row["Total"], day=None)


@pytest.fixture
def orders(sqlite):
    sqlite.run("CREATE TABLE t (order_id integer, amount text, day date, status text, link text)")
    return sqlite


def test_a_model_converts_each_row(orders):
    source = "Order ID,Total,day,status,link\n1,2.50,2026-01-05,open,http://a.test\n2,3,,,NA\n"
    assert orders.load(source, transform=Order, nulls="NA") == {}
    assert orders.rows() == [
        (1, "2.50", "2026-01-05", "open", "http://a.test/"),
        (2, "3", None, "open", None),
    ]


@pytest.mark.parametrize("transform", [Order, by_function])
def test_a_reject_names_each_field_and_its_reason(orders, transform):
    assert orders.load("Order ID,Total,day\nx,-1,\n2,3,\n", transform=transform) == {
        2: "field 'order_id': Input should be a valid integer, unable to parse string as an integer "
        "(it is 'x'); field 'Total': Input should be greater than 0 (it is '-1')"
    }
    assert orders.rows() == [(2, "3", None, "open", None)]
