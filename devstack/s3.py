"""An S3 server: MinIO."""

import contextlib
import http.client
import os
import secrets
import uuid
from pathlib import Path

import botocore.session

from devstack.process import HOST
from devstack.programs import PROGRAMS
from devstack.server import Server


class S3Server(Server):
    program = PROGRAMS["s3"]

    def __init__(self, *, durable: bool = True) -> None:
        super().__init__(durable=durable)
        self.endpoint = f"http://{HOST}:{self.port}"
        self.key = "devstack"
        self.secret = secrets.token_hex(16)

    def command(self) -> list[str | Path]:
        return [self.executable, "server", "--address", f"{HOST}:{self.port}", self.data]

    def environment(self) -> dict[str, str]:
        return {
            "HOME": str(self.folder),
            "MINIO_ROOT_USER": self.key,
            "MINIO_ROOT_PASSWORD": self.secret,
            "MINIO_BROWSER": "off",
            "MINIO_UPDATE": "off",
        }

    def client_environment(self) -> dict[str, str]:
        """Variables that lead an S3 client here, and away from any real account or metadata service."""
        return {
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_ENDPOINT_URL_S3": self.endpoint,
            "AWS_ACCESS_KEY_ID": self.key,
            "AWS_SECRET_ACCESS_KEY": self.secret,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        }

    def is_ready(self) -> bool:
        connection = http.client.HTTPConnection(HOST, self.port, timeout=5)
        try:
            connection.request("GET", "/minio/health/cluster")
            return connection.getresponse().status == http.HTTPStatus.OK
        except OSError:
            return False
        finally:
            connection.close()

    def create_bucket(self) -> str:
        """The URL of a new, empty bucket."""
        name = f"bucket-{uuid.uuid4().hex[:12]}"
        client = botocore.session.Session().create_client(
            "s3",
            region_name="us-east-1",
            endpoint_url=self.endpoint,
            aws_access_key_id=self.key,
            aws_secret_access_key=self.secret,
        )
        with contextlib.closing(client):
            client.create_bucket(Bucket=name)
        return f"s3://{name}"
