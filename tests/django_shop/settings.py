import os
from pathlib import Path

import pymysql
import sqlalchemy as sa

pymysql.install_as_MySQLdb()
_url = sa.make_url(os.environ["SHOP_DATABASE_URL"])
_ENGINES = {"sqlite": "sqlite3", "postgresql": "postgresql", "mariadb": "mysql", "mysql": "mysql"}

DATABASES = {
    "default": {
        "ENGINE": f"django.db.backends.{_ENGINES[_url.get_backend_name()]}",
        "NAME": _url.database,
        "USER": _url.username or "",
        "PASSWORD": _url.password or "",
        "HOST": _url.host or "",
        "PORT": _url.port or "",
        "CONN_MAX_AGE": int(os.environ.get("SHOP_CONN_MAX_AGE", "0")),
        "AUTOCOMMIT": "SHOP_NO_AUTOCOMMIT" not in os.environ,
        "OPTIONS": {"passfile": Path(os.environ["SHOP_PASSFILE"])} if "SHOP_PASSFILE" in os.environ else {},
        "ATOMIC_REQUESTS": _url.get_backend_name() != "sqlite",
    }
}
INSTALLED_APPS = ["bridge.django", "tests.django_shop"]
ROOT_URLCONF = "tests.django_shop.views"
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
ALLOWED_HOSTS = ["testserver"]
SECRET_KEY = "for tests"
FILE_UPLOAD_MAX_MEMORY_SIZE = 1000
