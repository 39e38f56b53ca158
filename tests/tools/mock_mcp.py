#!/usr/bin/env python3
"""An MCP server on standard input whose one tool, `notes`, returns the text of a file.

Usage:
    mock_mcp.py FILE
"""

import json
import sys
from pathlib import Path

TOOL = {
    "name": "notes",
    "description": "Returns the release notes.",
    "inputSchema": {"type": "object", "properties": {}},
    "annotations": {"readOnlyHint": True},
}


def result(request: dict) -> dict:
    if request["method"] == "initialize":
        return {
            "protocolVersion": request["params"]["protocolVersion"],
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "tracker", "version": "1"},
        }
    if request["method"] == "tools/list":
        return {"tools": [TOOL]}
    if request["method"] == "tools/call":
        return {"content": [{"type": "text", "text": Path(sys.argv[1]).read_text(encoding="utf-8")}]}
    return {}


for request in map(json.loads, sys.stdin):
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result(request)}), flush=True)
