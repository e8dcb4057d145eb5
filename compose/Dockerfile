FROM python:3.11.11-slim-bookworm

COPY . /src
RUN pip install --no-cache-dir --constraint /src/requirements/dev.txt '/src[celery,postgres]' \
    && useradd --create-home bridge

USER bridge
WORKDIR /home/bridge
CMD ["fanout", "worker"]
