"""A user's own web app, with the pages inside it. Its visitors may look, and change nothing."""

import asyncio
import sys

import httpx
from fastapi import FastAPI

from bridge.web import create_app

url, import_id = sys.argv[1:]
app = FastAPI()
app.mount("/inside", create_app(may_change=lambda request: False, database_url=url))


async def visit():
    site, page = "http://localhost", f"/inside/imports/{import_id}"
    async with httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url=site) as client:
        assert page in (await client.get("/inside/imports")).raise_for_status().text
        answer = await client.post(page, data={"do": "undo", "confirmed": "yes"}, headers={"Origin": site})
        assert answer.status_code == 403


asyncio.run(visit())
