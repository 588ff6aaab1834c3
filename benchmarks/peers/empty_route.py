"""usage: empty_route.py LISTENING_DESCRIPTOR"""

import socket
import sys

import uvicorn
from fastapi import FastAPI

app = FastAPI(telemetry={"auto_configure": False, "tracing": False, "metrics": False, "logs": False})


@app.post("/v1/decode")
async def nothing():
    return {}


uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([socket.socket(fileno=int(sys.argv[1]))])
