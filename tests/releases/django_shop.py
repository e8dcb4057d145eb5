"""A Django project in one file: its settings and its handler. Its database is the target `warehouse`."""

import os

import pymysql
import sqlalchemy as sa
from django.db import connection

from bridge.django import atomic_handler
from tests.releases import shop

pymysql.install_as_MySQLdb()
_url = sa.make_url(os.environ["BRIDGE_TARGET_WAREHOUSE"])
_ENGINES = {"sqlite": "sqlite3", "postgresql": "postgresql", "mariadb": "mysql", "mysql": "mysql"}

INSTALLED_APPS = ["bridge.django"]
DATABASES = {
    "default": {
        "ENGINE": f"django.db.backends.{_ENGINES[_url.get_backend_name()]}",
        "NAME": _url.database,
        "USER": _url.username or "",
        "PASSWORD": _url.password or "",
        "HOST": _url.host or "",
        "PORT": _url.port or "",
    }
}


@atomic_handler(using="default")
def insert_good(rows, chunk):
    good = [list(row.values()) for row in shop.keep_good(rows, chunk)]
    with connection.cursor() as cursor:
        cursor.executemany(f"INSERT INTO {chunk.params['table']} VALUES (%s, %s, %s)", good)
    return len(good)
