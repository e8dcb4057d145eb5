FROM python:3.11.11-slim-bookworm AS base
RUN useradd --create-home bridge
COPY . /src
ENV PIP_CONSTRAINT=/src/requirements/dev.txt PIP_NO_CACHE_DIR=1
WORKDIR /home/bridge

FROM base AS worker
RUN pip install '/src[celery,postgres]'
USER bridge

FROM base AS airflow
RUN pip install '/src[airflow,celery,http,postgres,s3]' psycopg2-binary \
    apache-airflow-providers-amazon apache-airflow-providers-celery apache-airflow-providers-postgres
USER bridge
# A new volume takes its owner from its folder.
RUN mkdir -p airflow/catalogs airflow/logs
