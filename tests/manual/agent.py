"""The manual's `agent.py`: one request to the model that its environment names."""

import json
import os
from urllib.request import Request, urlopen

body = {"model": "mock-1", "messages": [{"role": "user", "content": "Make the tests pass"}]}
url = f"{os.environ['OPENAI_BASE_URL']}/chat/completions"
key = {"authorization": f"Bearer {os.environ['OPENAI_API_KEY']}"}
with urlopen(Request(url, json.dumps(body).encode(), key)) as reply:
    print(json.load(reply)["choices"][0]["message"]["content"])
